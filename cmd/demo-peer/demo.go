package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/bots"
	"github.com/roomlink/roomlink/internal/invite"
)

const demoFor = time.Second

type demoCommand struct {
	Players int `help:"Players in the room, the host included (4)." default:"4" placeholder:"N"`
}

func (*demoCommand) Help() string {
	return `Starts a signaling server on loopback, hosts a room, and joins the other players over real WebSockets and WebRTC. They exchange reliable and unreliable messages for a second, or for --for.

Example:

	demo-peer demo --players 8`
}

func (c *demoCommand) Run(ctx context.Context, o *options, out *console) error {
	if c.Players < 2 || c.Players > client.MaxPlayers {
		return usagef("--players is %d, and must be from 2 to %d", c.Players, client.MaxPlayers)
	}
	return runBots(ctx, o, out, invite.Invite{}, bots.Config{
		Players: c.Players, RoomSize: c.Players, For: cmp.Or(o.For, demoFor),
		OnHost: func(room *client.Room) {
			out.print(eventLine{Event: "ready", Room: room.ID(), Self: room.Self()},
				fmt.Sprintf("%s hosts room %s", room.Self().Short(), room.ID()))
		},
		OnJoin: func(join bots.Join) {
			out.print(eventLine{Event: client.PeerJoined, Peer: join.Peer, Path: join.Path, JoinMs: milliseconds(join.Took)},
				fmt.Sprintf("%s joined in %.1f ms (%s)", join.Peer.Short(), milliseconds(join.Took), join.Path))
		},
	})
}
