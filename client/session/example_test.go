//go:build !js

package session_test

import (
	"context"
	"fmt"

	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/example"
)

// Two peers register in one scope, and one sends the other an offer.
func Example() {
	url, stop := example.OpenServer()
	defer stop()
	server, err := session.ParseServer(url)
	example.Check(err)
	scope := session.NewRoomID().Scope()

	enter := func(key *identity.Key) *session.Session {
		signaling, err := session.New(session.Config{Key: key, Scope: scope})
		example.Check(err)
		socket, err := session.Dial(context.Background(), session.DialConfig{Server: server, Scope: scope, Key: key})
		example.Check(err)
		example.Check(signaling.Attach(socket))
		return signaling
	}
	hostKey, guestKey := identity.Generate(), identity.Generate()
	host, guest := enter(hostKey), enter(guestKey)
	defer host.Close()
	defer guest.Close()

	offer := webrtc.SessionDescription{Type: webrtc.SDPTypeOffer, SDP: "v=0"} // from CreateOffer
	example.Check(guest.Send(hostKey.ID(), session.FromDescription(offer)))
	for event := range host.Events() {
		if description, ok := session.ToDescription(event.Message); ok { // for SetRemoteDescription
			fmt.Println(description.Type, description.SDP, event.Peer == guestKey.ID())
			break
		}
	}
	// Output: offer v=0 true
}

func ExampleFromCandidate() {
	// OnICECandidate gives such a value, and at the end nil, which is not sent.
	found := &webrtc.ICECandidate{
		Foundation: "1", Component: 1, Priority: 1, Protocol: webrtc.ICEProtocolUDP,
		Address: "192.0.2.1", Port: 5000, Typ: webrtc.ICECandidateTypeHost,
	}
	message := session.FromCandidate(found.ToJSON()) // for Send

	if candidate, ok := session.ToCandidate(message); ok { // for AddICECandidate
		fmt.Println(candidate.Candidate)
	}
	// Output: candidate:1 1 udp 1 192.0.2.1 5000 typ host
}

func ExampleParseRoomID() {
	room, err := session.ParseRoomID(` "123E4567-E89B-42D3-A456-426614174000" `)
	example.Check(err)
	fmt.Println(room.Scope())
	// Output: room:123e4567-e89b-42d3-a456-426614174000
}
