//go:build !js

package turn_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/client/turn"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/server"
)

func ExampleFetch() {
	handler, err := server.New(server.Config{TURNSecret: "shared", TURNURLs: []string{"turn:relay.example.com"}})
	if err != nil {
		log.Fatal(err)
	}
	web := httptest.NewServer(handler)
	signaling, err := session.ParseServer(web.URL)
	if err != nil {
		log.Fatal(err)
	}

	token, err := turn.Fetch(context.Background(), turn.Config{Server: signaling, Key: identity.Generate()})
	if err != nil {
		log.Fatal(err)
	}
	snapshot, err := ice.NewSnapshot(ice.Sources{Token: token.Servers()})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(token)
	fmt.Println(snapshot.Configuration().ICEServers[0].URLs) // for webrtc.NewPeerConnection

	web.Close()
	_ = handler.Close()
	// Output:
	// TURN token for [turn:relay.example.com]
	// [turn:relay.example.com]
}
