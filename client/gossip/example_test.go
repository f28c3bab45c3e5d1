package gossip_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/gossip"
	"github.com/roomlink/roomlink/network"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Two players who know only a bootstrap node meet by quick match, with no
// signaling server.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	local := network.Config{Loopback: true} // A game leaves this out.
	bootstrap, err := gossip.New(gossip.Config{Carry: true, Network: local})
	check(err)
	defer bootstrap.Close()

	start := func() (*client.Client, func()) {
		node, err := gossip.New(gossip.Config{Bootstrap: bootstrap.Addrs(), Network: local})
		check(err)
		player, err := client.New(client.Config{Gossip: node, GameVersion: "1.0", Network: local})
		check(err)
		return player, func() { player.Close(); node.Close() }
	}
	host, stopHost := start()
	defer stopHost()
	guest, stopGuest := start()
	defer stopGuest()

	_, err = host.Host(ctx, client.RoomConfig{Listed: true, Track: "harbour", MaxPlayers: 4})
	check(err)

	lists, err := guest.WatchRooms(ctx)
	check(err)
	for rooms := range lists {
		if len(rooms) > 0 {
			fmt.Printf("%s: %d of %d players\n", rooms[0].Track, rooms[0].Players, rooms[0].MaxPlayers)
			break
		}
	}
	room, err := guest.QuickMatch(ctx)
	check(err)
	fmt.Println("joined the host:", room.Host() == host.ID())
	// Output:
	// harbour: 1 of 4 players
	// joined the host: true
}
