//go:build !js

package network_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/server"
)

// Loopback keeps a player on this machine, as for a test on real sockets.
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

	player, err := client.New(client.Config{Servers: []string{web.URL}, Network: network.Config{Loopback: true}})
	check(err)
	defer player.Close()
	room, err := player.Host(context.Background(), client.RoomConfig{})
	check(err)
	fmt.Println("hosting:", room.Host() == player.ID())
	// Output: hosting: true
}
