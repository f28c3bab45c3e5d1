package main

import (
	"context"
	"fmt"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/internal/invite"
)

type roomsCommand struct{}

func (*roomsCommand) Help() string {
	return `Rooms get here by 'host --listed'. Invite-only rooms never do.

Example:

	demo-peer rooms --lan
	demo-peer rooms --bootstrap /dns4/signal.example.com/tcp/4001/p2p/12D3Koo...`
}

type roomLine struct {
	Event      string           `json:"event"`
	Room       string           `json:"room"`
	Host       client.PeerID    `json:"host"`
	Players    int              `json:"players"`
	MaxPlayers int              `json:"maxPlayers"`
	State      dialer.RoomState `json:"state"`
	Track      string           `json:"track"`
}

func (*roomsCommand) Run(ctx context.Context, o *options, out *console) error {
	if !o.wantsGossip() {
		return usagef("rooms are listed over gossip: add --bootstrap or --lan")
	}
	player, release, err := o.newClient(invite.Invite{}, nil, out.log)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	rooms, err := player.Rooms(ctx)
	if err != nil {
		return fmt.Errorf("cannot list rooms: %w", err)
	}
	if len(rooms) == 0 {
		out.notef("no room is listed")
		return nil
	}
	const row = "%-36s  %-7s  %-10s  %s"
	out.say(fmt.Sprintf(row, "ROOM", "PLAYERS", "STATE", "TRACK"))
	for _, r := range rooms {
		out.print(roomLine{"room", string(r.Room), r.Host, r.Players, r.MaxPlayers, r.State, r.Track},
			fmt.Sprintf(row, r.Room, fmt.Sprintf("%d/%d", r.Players, r.MaxPlayers), r.State, r.Track))
	}
	return nil
}
