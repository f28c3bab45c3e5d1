package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/server"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// twoPlayers stands in for two machines and a signaling server.
func twoPlayers(config client.Config) (a, b *client.Client, stop func()) {
	signaling, err := server.New(server.Config{})
	check(err)
	web := httptest.NewServer(signaling)
	config.Servers, config.Network = []string{web.URL}, network.Config{Loopback: true}
	a, err = client.New(config)
	check(err)
	b, err = client.New(config)
	check(err)
	return a, b, func() {
		_, _, _ = a.Close(), b.Close(), signaling.Close()
		web.Close()
	}
}

func await(room *client.Room, kind client.EventKind) client.Event {
	for {
		event, err := room.Next(context.Background())
		if check(err); event.Kind == kind {
			return event
		}
	}
}

func Example() {
	host, friend, stop := twoPlayers(client.Config{})
	defer stop()
	ctx := context.Background()

	room, err := host.Host(ctx, client.RoomConfig{MaxPlayers: 4})
	check(err)
	joined, err := friend.Join(ctx, room.Invite())
	check(err)
	check(joined.Broadcast(client.Reliable, []byte("hello")))

	fmt.Println(string(await(room, client.Message).Data))
	// Output: hello
}

func ExampleRoom_Poll() {
	host, friend, stop := twoPlayers(client.Config{})
	defer stop()
	room, err := host.Host(context.Background(), client.RoomConfig{})
	check(err)
	joined, err := friend.Join(context.Background(), room.Invite())
	check(err)
	check(joined.Broadcast(client.Reliable, []byte("gg")))
	go joined.Close()

	state := []byte("x=1 y=2")
	for range time.Tick(time.Second / 60) {
		for event := range room.Poll() {
			switch event.Kind {
			case client.PeerJoined:
				fmt.Println("joined")
			case client.Message:
				fmt.Printf("%s: %s\n", event.Channel, event.Data)
			case client.PeerLeft:
				fmt.Println("gone:", event.Cause)
				return
			}
		}
		check(room.Broadcast(client.Unreliable, state))
	}
	// Output:
	// joined
	// room: gg
	// gone: left
}

func ExampleClient_StartJoin() {
	host, player, stop := twoPlayers(client.Config{})
	defer stop()
	ctx := context.Background()
	hosted, err := host.Host(ctx, client.RoomConfig{})
	check(err)
	invite := hosted.Invite()

	pending := player.StartJoin(ctx, invite)
	defer pending.Cancel()
	room, err := pending.Result()
	for ; errors.Is(err, client.ErrPending); room, err = pending.Result() {
		time.Sleep(time.Second / 60) // Draw pending.Progress() here.
	}

	check(err)
	fmt.Println("seat", room.Seat())
	// Output: seat 1
}

func ExampleChannelConfig() {
	config := client.Config{Channels: []client.ChannelConfig{
		{Label: "assets"},
		{Label: "voice", Unreliable: true, Ordered: true, MaxLifetime: 200 * time.Millisecond},
	}}

	host, friend, stop := twoPlayers(config)
	defer stop()
	ctx := context.Background()
	room, err := host.Host(ctx, client.RoomConfig{})
	check(err)
	joined, err := friend.Join(ctx, room.Invite())
	check(err)
	check(joined.SendWait(ctx, joined.Host(), "assets", make([]byte, 1<<20)))
	event := await(room, client.Message)
	fmt.Println(event.Channel, len(event.Data))
	// Output: assets 1048576
}

func ExampleClient_Match() {
	host, friend, stop := twoPlayers(client.Config{})
	defer stop()
	ctx := context.Background()
	room, err := host.Host(ctx, client.RoomConfig{})
	check(err)
	joined, err := friend.Join(ctx, room.Invite())
	check(err)
	await(room, client.PeerJoined)

	seats := make(chan int)
	play := func(player *client.Client, event client.Event) {
		match, err := player.Match(ctx, *event.Match)
		check(err)
		time.Sleep(time.Until(match.StartsAt()))
		seats <- match.Seat()
	}
	check(room.ProposeMatch())
	go play(host, await(room, client.MatchProposed))
	go play(friend, await(joined, client.MatchProposed))
	fmt.Println(<-seats + <-seats)
	// Output: 1
}

func ExampleRoom_MintCode() {
	host, visitor, stop := twoPlayers(client.Config{
		Channels: []client.ChannelConfig{{Label: "chat"}},
		Ask: func(_ context.Context, _ string, _ client.Member, capability client.Capability) bool {
			return capability == "chat"
		},
	})
	defer stop()
	ctx := context.Background()
	room, err := host.Host(ctx, client.RoomConfig{})
	check(err)

	code, err := room.MintCode(client.CodeConfig{
		Lifetime: time.Hour,
		Ceilings: client.Permissions{"chat": client.Ask, client.Play: client.Deny},
	})
	check(err)

	guest, err := visitor.Join(ctx, code.Invite)
	check(err)
	fmt.Println(guest.Permit(ctx, guest.Self(), "chat"))
	fmt.Println(guest.Permit(ctx, guest.Self(), client.Play))
	// Output:
	// <nil>
	// the host has not permitted this to a guest
}
