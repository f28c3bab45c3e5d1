// Chat sends each line of its input to everyone in a room.
//
//	go run ./examples/chat -server ws://127.0.0.1:8080    hosts, and prints an invite
//	go run ./examples/chat INVITE                         joins
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"github.com/roomlink/roomlink/client"
)

func main() {
	var config client.Config
	flag.Func("server", "the `URL` of a signaling server to host on", func(url string) error {
		config.Servers = append(config.Servers, url)
		return nil
	})
	flag.BoolVar(&config.Network.Loopback, "loopback", false, "stay on this machine")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := chat(ctx, config, flag.Arg(0), os.Stdin, os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// chat hosts if invite is empty. It leaves when ctx or the input ends.
func chat(ctx context.Context, config client.Config, invite string, in io.Reader, out io.Writer) error {
	player, err := client.New(config)
	if err != nil {
		return err
	}
	defer player.Close() // Delivers what is queued, and says goodbye.

	var room *client.Room
	if invite != "" {
		room, err = player.Join(ctx, invite)
	} else if room, err = player.Host(ctx, client.RoomConfig{}); err == nil {
		fmt.Fprintln(out, "invite:", room.Invite())
	}
	if err != nil {
		return err
	}

	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	go func() { leave(speak(room, in, out)) }()
	for {
		event, err := room.Next(ctx)
		switch {
		case errors.Is(context.Cause(ctx), context.Canceled):
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return err
		case event.Kind == client.PeerJoined:
			fmt.Fprintln(out, event.Peer.Short(), "joined")
		case event.Kind == client.Message:
			// %q keeps a stranger's control characters from the terminal.
			fmt.Fprintf(out, "%s says %q\n", event.Peer.Short(), event.Data)
		case event.Kind == client.PeerLeft:
			fmt.Fprintf(out, "%s is gone (%s)\n", event.Peer.Short(), event.Cause)
		}
	}
}

func speak(room *client.Room, in io.Reader, out io.Writer) error {
	lines := bufio.NewScanner(in)
	for lines.Scan() {
		if len(room.Peers()) == 0 {
			fmt.Fprintln(out, "nobody is here to hear that")
		} else if err := room.Broadcast(client.Reliable, lines.Bytes()); err != nil {
			fmt.Fprintln(out, "not everyone heard that:", err)
		}
	}
	return lines.Err()
}
