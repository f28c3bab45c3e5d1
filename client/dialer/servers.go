package dialer

import (
	"context"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/netguard"
)

// server is the I/O side of a route.
type server struct {
	session.Server
	announced bool
	// dial identifies the dial in flight, so that a dropped one's result is known.
	dial   context.Context
	cancel context.CancelFunc
	socket *session.WebSocket
	opened bool // socket carried the Opening message
}

type dialResult struct {
	route  int
	dial   context.Context
	socket *session.WebSocket
	opened bool
	err    error
}

func (d *driver) startDial(route int) {
	server := &d.servers[route]
	server.dial, server.cancel = context.WithCancel(d.life)
	config := session.DialConfig{
		Server: server.Server, Scope: d.config.Scope, Key: d.config.Key, Network: d.config.Network,
		PublicOnly: server.announced && !d.config.Gossip.Private(),
		Target:     d.config.Host,
	}
	if d.config.Opening != nil && !d.search.found && d.config.Host != "" && !d.config.Returning {
		config.Opening = d.config.Opening()
	}
	result := dialResult{route: route, dial: server.dial, opened: config.Opening != nil}
	chosen := !server.announced
	d.workers.Go(func() {
		if d.config.Dial != nil {
			result.socket, result.err = d.config.Dial(result.dial, config, chosen)
		} else {
			result.socket, result.err = session.Dial(result.dial, config)
		}
		select {
		case d.dialed <- result:
		case <-result.dial.Done():
			if result.socket != nil {
				_ = result.socket.Close()
			}
		}
	})
}

func (d *driver) finishDial(result dialResult) {
	server := &d.servers[result.route]
	if result.dial != server.dial {
		if result.socket != nil {
			d.workers.Go(func() { _ = result.socket.Close() })
		}
		return
	}
	server.cancel()
	server.dial, server.socket, server.opened = nil, result.socket, result.opened
	err := result.err
	if err == nil {
		err = d.clock.check(result.socket.Now(), netguard.New(d.config.Network).Stack().Now())
	}
	if err == nil {
		err = d.session.Attach(result.socket) // Its first event is the roster.
	}
	if err != nil {
		d.perform(d.search.failed(result.route, err, time.Now()))
	}
}

func (d *driver) drop(server *server) {
	if server.dial != nil {
		server.cancel()
	}
	if socket := server.socket; socket != nil {
		d.workers.Go(func() { d.session.Detach(socket) })
	}
	server.dial, server.socket = nil, nil
}

func (d *driver) routeTo(address session.Server) int {
	return slices.IndexFunc(d.servers, func(s server) bool { return s.String() == address.String() })
}

func (d *driver) routeOf(via session.Transport) int {
	return slices.IndexFunc(d.servers, func(s server) bool { return s.socket != nil && via == session.Transport(s.socket) })
}
