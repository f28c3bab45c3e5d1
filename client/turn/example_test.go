//go:build !js

package turn_test

import (
	"context"
	"fmt"
	"sync"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/client/turn"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/example"
	signaling "github.com/roomlink/roomlink/server"
)

var withRelay = signaling.Config{TURNSecret: "shared", TURNURLs: []string{"turn:relay.example.com"}}

func Example() {
	url, stop := example.Server(withRelay)
	defer stop()
	server, err := session.ParseServer(url)
	example.Check(err)

	token, err := turn.Fetch(context.Background(), turn.Config{Server: server, Key: identity.Generate()})
	example.Check(err) // It is turn.ErrNotOffered if the server has no relay.
	snapshot, err := ice.NewSnapshot(ice.Sources{Token: token.Servers()})
	example.Check(err)
	fmt.Println(snapshot.Configuration().ICEServers[0].URLs) // for webrtc.NewPeerConnection
	// Output: [turn:relay.example.com]
}

func ExampleKeep() {
	url, stop := example.Server(withRelay)
	defer stop()
	server, err := session.ParseServer(url)
	example.Check(err)

	first := make(chan struct{})
	keeper := turn.Keep(turn.Config{Server: server, Key: identity.Generate()}, sync.OnceFunc(func() { close(first) }))
	defer keeper.Close()
	<-first

	token, err := keeper.Token() // Ask again for each new connection.
	example.Check(err)
	fmt.Println(token)
	// Output: TURN token for [turn:relay.example.com]
}
