package main

import (
	"fmt"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/invite"
)

type inspectCommand struct{ target }

func (*inspectCommand) Help() string {
	return `Contacts nobody. The output is safe to paste into a bug report: it lets no one into an invite-only room.

Example:

	demo-peer inspect rl1...`
}

type inviteLine struct {
	Event     string        `json:"event"`
	Room      string        `json:"room"`
	Open      bool          `json:"open"`
	Host      client.PeerID `json:"host,omitzero"`
	Servers   []string      `json:"servers"`
	Bootstrap []string      `json:"bootstrap"`
	STUN      []string      `json:"stun"`
}

func (c *inspectCommand) Run(out *console) error {
	text, ticket, err := c.read()
	if _, short := invite.ParseShort(text); short {
		return usagef("a short code holds nothing to show: only its server knows the invite")
	} else if err != nil {
		return err
	}
	var lines []string
	add := func(label string, values ...string) {
		for _, value := range values {
			lines = append(lines, fmt.Sprintf("%-10s %s", label, value))
		}
	}
	add("room", string(ticket.Room))
	switch {
	case ticket.Open() && len(ticket.Servers)+len(ticket.Bootstrap) == 0:
		add("kind", "room id, which is enough for an open room only")
	case ticket.Open():
		add("kind", "open")
	default:
		add("kind", "invite-only")
		add("host", string(ticket.Host))
	}
	add("server", ticket.Servers...)
	add("bootstrap", ticket.Bootstrap...)
	add("stun", ticket.STUN...)
	out.print(inviteLine{"invite", string(ticket.Room), ticket.Open(), ticket.Host, ticket.Servers, ticket.Bootstrap, ticket.STUN}, lines...)
	return nil
}
