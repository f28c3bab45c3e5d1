//go:build !js

package dialer_test

import (
	"fmt"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/example"
)

// A joiner finds the host of an open room. A program that drives pion itself
// makes its messages with session.FromDescription, as examples/media does.
func Example() {
	url, stop := example.OpenServer()
	defer stop()
	address, err := session.ParseServer(url)
	example.Check(err)
	servers, scope, hostKey := []session.Server{address}, session.NewRoomID().Scope(), identity.Generate()

	host, err := dialer.Start(dialer.Config{Key: hostKey, Scope: scope, Servers: servers, Host: hostKey.ID()})
	example.Check(err)
	defer host.Close()
	go func() {
		for event := range host.Events() {
			if event.Kind == dialer.Received {
				_ = host.Send(event.Peer, session.Message{Type: session.Answer, SDP: "v=0"})
			}
		}
	}()

	guest, err := dialer.Start(dialer.Config{Key: identity.Generate(), Scope: scope, Servers: servers})
	example.Check(err)
	defer guest.Close()
	for event := range guest.Events() {
		switch event.Kind {
		case dialer.Contact:
			example.Check(guest.SendVia(event.Via, event.Peer, session.Message{Type: session.Offer, SDP: "v=0"}))
		case dialer.Received:
			guest.Found(event.Via, event.Peer)
			fmt.Println("found the host:", event.Peer == hostKey.ID())
			return
		case dialer.Failed:
			example.Check(event.Err)
		}
	}
	// Output: found the host: true
}
