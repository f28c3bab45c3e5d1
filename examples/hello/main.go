// Hello hosts a room, joins it as a second player, and passes a message.
//
//	signal-server --listen 127.0.0.1:8080 &
//	go run ./examples/hello ws://127.0.0.1:8080
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/roomlink/roomlink/client"
)

func hello(ctx context.Context, config client.Config) {
	ann, bob := must(client.New(config)), must(client.New(config))
	defer ann.Close()
	defer bob.Close()

	hosted := must(ann.Host(ctx, client.RoomConfig{}))
	joined := must(bob.Join(ctx, hosted.Invite())) // from anywhere, given the invite
	check(joined.Broadcast(client.Reliable, []byte("hello")))
	for event := range hosted.Events(ctx) {
		if event.Kind == client.Message {
			fmt.Printf("Ann heard %q\n", event.Data)
			return
		}
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: hello SERVER-URL")
	}
	hello(context.Background(), client.Config{Servers: os.Args[1:]})
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
