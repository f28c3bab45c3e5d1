package gossip_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/gossip"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/network"
)

// A host announces a room, and a player who knows only the bootstrap node sees it.
func Example() {
	start := func(config gossip.Config) *gossip.Node {
		config.Network = network.Config{Loopback: true}
		node, err := gossip.New(config)
		if err != nil {
			log.Fatal(err)
		}
		return node
	}
	bootstrap := start(gossip.Config{Carry: true})
	defer func() { _ = bootstrap.Close() }()
	host := start(gossip.Config{Bootstrap: bootstrap.Addrs()})
	defer func() { _ = host.Close() }()
	player := start(gossip.Config{Bootstrap: bootstrap.Addrs()})
	defer func() { _ = player.Close() }()

	topic, err := host.Join(session.NewRoomID().Scope(), nil)
	if err == nil {
		err = topic.Announce(dialer.Announcement{Public: true, Track: "harbour", Players: 1, MaxPlayers: 4})
	}
	if err != nil {
		fmt.Println(err)
		return
	}

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for rooms := range player.WatchRooms(ctx) {
		if len(rooms) > 0 {
			fmt.Printf("%s: %d of %d players\n", rooms[0].Track, rooms[0].Players, rooms[0].MaxPlayers)
			break
		}
	}
	// Output: harbour: 1 of 4 players
}
