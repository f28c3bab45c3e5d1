package relay_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net"

	"github.com/roomlink/roomlink/server"
	"github.com/roomlink/roomlink/server/relay"
)

// A relay accepts the tokens of the signaling server that shares its secret. A
// real one listens on a public address.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	secret := rand.Text()
	socket, err := net.ListenPacket("udp4", "127.0.0.1:0")
	check(err)
	turn, err := relay.Start(relay.Config{Secret: secret, Packets: socket})
	check(err)
	defer turn.Close()

	signaling, err := server.New(server.Config{TURNSecret: secret, TURNURLs: []string{"turn:" + socket.LocalAddr().String()}})
	check(err)
	defer signaling.Close()

	_, err = turn.SelfCheck(context.Background())
	check(err)
	fmt.Println("relaying at", turn.PublicAddrs())
	// Output: relaying at [127.0.0.1]
}
