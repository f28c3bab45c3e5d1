package main

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/roomlink/roomlink/cmd/signal-server/internal/statedir"
	"github.com/roomlink/roomlink/server"
	"github.com/roomlink/roomlink/server/relay"
)

// process is what the services share. Only starters change it.
type process struct {
	settings
	line     ready
	instance string // Random, and no secret.

	dir     *statedir.Dir                      // Nil without a directory, and so is login.
	login   func(*http.Request) (string, bool) // As in server.Private.
	relay   *relay.Server                      // Nil without --turn-listen.
	handler *server.Server
	// games counts the services that games depend on, until they have drained.
	games sync.WaitGroup
}

// A service serves until its context ends, and then releases everything.
type service func(context.Context) error

func idle(context.Context) error { return nil }

// starters each bind one service's sockets, add its addresses to the ready line,
// and may complete the settings of those after it.
var starters = []func(context.Context, *process) (service, error){startTURN, startSignaling, startGossip, startAdmin}

// serve announces the services once all are bound, and returns when all have
// stopped. They stop together when any one fails.
func serve(ctx context.Context, s settings, out output) error {
	p := &process{settings: s, line: ready{Event: "ready"}, instance: rand.Text()}
	if err := p.openState(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for _, start := range starters {
			service, err := start(ctx, p)
			if err != nil {
				return err
			}
			group.Go(func() error { return service(ctx) })
		}
		return printOne(out, p.line.String(), p.line)
	})
	return group.Wait()
}

// ready is the one line on standard output.
type ready struct {
	Event  string   `json:"event"`
	URL    string   `json:"url"`
	Gossip []string `json:"gossip"`
	TURN   []string `json:"turn,omitempty"`
	Admin  string   `json:"admin,omitempty"`
}

func (r ready) String() string {
	text := "Signaling at " + r.URL
	for _, addr := range r.Gossip {
		text += "\nGossip at " + addr
	}
	for _, url := range r.TURN {
		text += "\nTURN at " + url
	}
	if r.Admin != "" {
		text += "\nAdmin at " + r.Admin
	}
	return text
}
