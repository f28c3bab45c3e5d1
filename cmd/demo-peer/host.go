package main

import (
	"context"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/invite"
)

type hostCommand struct {
	Open       bool   `help:"Let anyone with the room's id join, plain Signaling v1 clients included."`
	Listed     bool   `help:"Make the room open, and offer it to 'rooms' and 'join --quick'. Needs gossip."`
	Track      string `help:"Name of the map or mode, shown in the listing." placeholder:"NAME"`
	Room       string `help:"The room's id, a version 4 UUID. Without it, a random one." placeholder:"ID"`
	MaxPlayers int    `help:"Seats in the room, the host's included (64)." default:"64" placeholder:"N"`
	chatFlags
}

func (*hostCommand) Help() string {
	return `Each line of standard input goes to every player. With no --server and no --bootstrap, the room gets a server of its own, which this machine and the LAN can reach.

Example:

	demo-peer host
	demo-peer host --server wss://signal.example.com --echo --json`
}

func (c *hostCommand) Run(ctx context.Context, o *options, out *console) error {
	if c.Listed && !o.wantsGossip() {
		return usagef("--listed needs gossip: add --bootstrap or --lan")
	}
	stop, err := o.embedServer(out.log)
	if err != nil {
		return err
	}
	defer stop()
	player, release, err := o.newClient(invite.Invite{}, nil, out.log)
	if err != nil {
		return err
	}
	defer release()
	config := client.RoomConfig{Open: c.Open, Listed: c.Listed, Track: c.Track, ID: c.Room, MaxPlayers: c.MaxPlayers}
	return c.play(ctx, o, out, visit{hosting: true, enter: watched(func(ctx context.Context) *client.Pending {
		return player.StartHost(ctx, config)
	})})
}
