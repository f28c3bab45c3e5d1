package main

import (
	"fmt"

	"github.com/roomlink/roomlink/client"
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
	_, ticket, err := c.read()
	if err != nil {
		return err
	}
	var lines []string
	add := func(label string, values ...string) {
		for _, value := range values {
			lines = append(lines, fmt.Sprintf("%-10s %s", label, value))
		}
	}
	add("room", string(ticket.Room))
	if ticket.Open() {
		add("kind", "open")
	} else {
		add("kind", "invite-only")
		add("host", string(ticket.Host))
	}
	add("server", ticket.Servers...)
	add("bootstrap", ticket.Bootstrap...)
	add("stun", ticket.STUN...)
	out.print(inviteLine{"invite", string(ticket.Room), ticket.Open(), ticket.Host, ticket.Servers, ticket.Bootstrap, ticket.STUN}, lines...)
	return nil
}
