//go:build !js

package session_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/server"
)

// Two peers register in one scope, and one sends the other an offer. A program
// that drives pion itself would take the SDP from its peer connection.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	handler, err := server.New(server.Config{})
	check(err)
	defer handler.Close()
	web := httptest.NewServer(handler)
	defer web.Close()
	address, err := session.ParseServer(web.URL)
	check(err)

	scope := session.NewRoomID().Scope()
	enter := func(key *identity.Key) *session.Session {
		signaling, err := session.New(session.Config{Key: key, Scope: scope})
		check(err)
		socket, err := session.Dial(context.Background(), session.DialConfig{Server: address, Scope: scope, Key: key})
		check(err)
		check(signaling.Attach(socket))
		return signaling
	}
	hostKey, guestKey := identity.Generate(), identity.Generate()
	host, guest := enter(hostKey), enter(guestKey)
	defer host.Close()
	defer guest.Close()

	check(guest.Send(hostKey.ID(), session.Message{Type: session.Offer, SDP: "v=0"}))
	for event := range host.Events() {
		if event.Kind == session.Received {
			fmt.Println(event.Message.Type, event.Message.SDP, event.From == guestKey.ID())
			break
		}
	}
	// Output: sdp-offer v=0 true
}
