package main

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/cmd/demo-peer/internal/desk"
	"github.com/roomlink/roomlink/internal/invite"
)

type hostCommand struct {
	Open       bool   `help:"Let anyone with the room's id join, plain Signaling v1 clients included."`
	Listed     bool   `help:"Make the room open, and offer it to 'rooms' and 'join --quick'. Needs gossip."`
	Track      string `help:"Name of the map or mode, shown in the listing." placeholder:"NAME"`
	Room       string `help:"The room's id, a version 4 UUID. Without it, a random one." placeholder:"ID"`
	MaxPlayers int    `help:"Seats in the room, the host's included (64)." type:"positive" default:"64" placeholder:"N"`

	Mint     []string `group:"Guests" help:"Print an access code on these terms, as in short,for=1h,chat=allow. Repeatable." placeholder:"TERMS" sep:"none"`
	Approve  bool     `group:"Guests" help:"Ask before admitting each joiner. Implies --commands."`
	Commands bool     `group:"Guests" help:"Take lines that start with a slash as commands, as the live view does. /help lists them."`
	chatFlags
}

// approvalWait outlasts the 30 s that a host has to approve a joiner.
const approvalWait = 40 * time.Second

func (*hostCommand) Help() string {
	return `Each line of standard input goes to every player. With no --server and no --bootstrap, the room gets a server of its own, which this machine and the LAN can reach.

The terms of a code are: ` + desk.TermsSyntax + `.

Example:

	demo-peer host
	demo-peer host --approve --mint short,for=1h --mint spectator
	demo-peer host --server wss://signal.example.com --echo --json`
}

func (c *hostCommand) Run(ctx context.Context, o *options, out *console) error {
	switch {
	case c.Listed && !o.wantsGossip():
		return usagef("--listed needs gossip: add --bootstrap or --lan")
	case c.Track != "" && !c.Listed:
		return usagef("--track shows only in a listing: add --listed")
	case c.MaxPlayers < 2 || c.MaxPlayers > client.MaxPlayers:
		return usagef("--max-players must be from 2 to %d", client.MaxPlayers)
	}
	codes, err := c.codes(o)
	if err != nil {
		return err
	}
	stop, err := o.embedServer(out.log)
	if err != nil {
		return err
	}
	defer stop()
	config, err := o.clientConfig(out.log)
	if err != nil {
		return err
	}
	joinLine := "demo-peer join "
	if c.Approve {
		joinLine += fmt.Sprintf("--timeout %v ", approvalWait)
	}
	front := desk.New(desk.Config{Print: out.print, Note: out.note, JoinLine: joinLine})
	v := visit{verb: "host"}
	if c.Commands || c.Approve || c.live(o) {
		v.desk, config.Ask = front, front.Ask
	}
	if c.Approve {
		config.Approve = front.Approve
	}
	player, release, err := o.startClient(config, invite.Invite{})
	if err != nil {
		return err
	}
	defer release()
	v.enter = watched(func(ctx context.Context) *client.Pending {
		return player.StartHost(ctx, client.RoomConfig{Open: c.Open, Listed: c.Listed, Track: c.Track, ID: c.Room, MaxPlayers: c.MaxPlayers})
	})
	v.arrive = func(room *client.Room, _ time.Duration) error {
		out.printHosting(room, joinLine, o.Loopback)
		front.Open(room)
		for _, terms := range codes {
			if err := front.Mint(terms); err != nil {
				return fmt.Errorf("--mint: %w", err)
			}
			if terms.Chat() == client.Ask && v.desk == nil {
				out.notef("this code's guests must ask to chat, and nobody can answer: add --commands, or chat=allow")
			}
		}
		return nil
	}
	return c.play(ctx, o, out, v)
}

// codes returns the terms of each --mint.
func (c *hostCommand) codes(o *options) ([]desk.Terms, error) {
	codes := make([]desk.Terms, len(c.Mint))
	for i, text := range c.Mint {
		var err error
		switch codes[i], err = desk.ParseTerms(text); {
		case err != nil:
			return nil, usagef("--mint: %w", err)
		case c.Open || c.Listed:
			return nil, usagef("--mint: anyone may enter an open room, so it has no codes")
		case codes[i].Short && o.hasRoute() && len(o.Server) == 0:
			return nil, usagef("--mint: a short code needs a --server")
		}
	}
	return codes, nil
}

func (c *console) printHosting(room *client.Room, joinLine string, confined bool) {
	word := room.Invite()
	c.print(eventLine{Event: "ready", Room: room.ID(), Self: room.Self(), Invite: word},
		fmt.Sprintf("Hosting room %s as %s. Others join with:", room.ID(), room.Self().Short()),
		"", joinLine+word, "")
	if ticket, err := invite.Parse(word); err == nil && !confined && onlyLoopback(ticket) {
		c.notef("this invite works on this machine only: to reach others, give --server or --bootstrap with an address that they can dial")
	}
}

func onlyLoopback(ticket invite.Invite) bool {
	for _, server := range ticket.Servers {
		parsed, err := url.Parse(server)
		if err != nil {
			return false
		}
		if addr, _ := netip.ParseAddr(parsed.Hostname()); !addr.IsLoopback() && parsed.Hostname() != "localhost" {
			return false
		}
	}
	return len(ticket.Bootstrap) == 0
}
