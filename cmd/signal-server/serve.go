package main

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"
)

// A starter binds one service's sockets and adds its addresses to the ready
// line. The function it returns serves until its context ends, and then
// releases everything.
type starter func(context.Context, *settings, *ready) (func(context.Context) error, error)

// starters lists the binary's services, each of which may complete the settings
// of those after it. They stop together when any one fails.
var starters = []starter{startTURN, startSignaling, startGossip}

// serve announces the services once all are bound, and returns when all have stopped.
func serve(ctx context.Context, s settings, announce func(ready) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		line := ready{Event: "ready"}
		for _, start := range starters {
			service, err := start(ctx, &s, &line)
			if err != nil {
				return err
			}
			group.Go(func() error { return service(ctx) })
		}
		return announce(line)
	})
	return group.Wait()
}

// ready is the one line on standard output.
type ready struct {
	Event  string   `json:"event"`
	URL    string   `json:"url"`
	Gossip []string `json:"gossip"`
	TURN   []string `json:"turn,omitempty"`
}

func (r ready) print(w io.Writer, asJSON bool) error {
	line := []byte("Signaling at " + r.URL)
	for _, addr := range r.Gossip {
		line = append(line, "\nGossip at "+addr...)
	}
	for _, url := range r.TURN {
		line = append(line, "\nTURN at "+url...)
	}
	if asJSON {
		var err error
		if line, err = json.Marshal(r); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(w, "%s\n", line)
	return err
}

// dialable returns a listener's address in a form that this machine can dial.
func dialable(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", tcp.Port)
	}
	return addr.String()
}
