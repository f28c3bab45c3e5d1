package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/invite"
)

type joinCommand struct {
	target
	Quick bool `help:"Join the fullest listed room that has a free seat. Needs gossip."`
	chatFlags
}

func (*joinCommand) Help() string {
	return `Each line of standard input goes to every player. A guest's go to the host alone, whose permission it asks for when it needs it.

Example:

	demo-peer join rl1...
	echo hello | demo-peer join --invite-file invite.txt --for 2s
	demo-peer join 3F-K7QM-92XD --server wss://signal.example.com
	demo-peer join --quick --lan`
}

func (c *joinCommand) Run(ctx context.Context, o *options, out *console) error {
	var (
		text   string
		ticket invite.Invite
		err    error
	)
	switch {
	case !c.Quick:
		text, ticket, err = c.locate(o)
	case len(c.Words) > 0:
		err = usagef("--quick chooses the room: leave out the invite")
	case !o.wantsGossip():
		err = usagef("--quick needs gossip: add --bootstrap or --lan")
	}
	if err != nil {
		return err
	}
	player, release, err := o.newClient(ticket, nil, out.log)
	if err != nil {
		return err
	}
	defer release()
	enter := watched(func(ctx context.Context) *client.Pending { return player.StartJoin(ctx, text) })
	if c.Quick {
		enter = func(ctx context.Context, _ func(*client.Pending)) (*client.Room, error) {
			return player.QuickMatch(ctx)
		}
	}
	err = c.play(ctx, o, out, visit{verb: "join", enter: enter, arrive: func(room *client.Room, took time.Duration) error {
		out.printJoined(room, took)
		return nil
	}})
	if errors.Is(err, client.ErrUndecided) && o.Timeout < approvalWait {
		return fmt.Errorf("%w\ngive it time with --timeout %v", err, approvalWait)
	}
	return err
}

func (c *console) printJoined(room *client.Room, took time.Duration) {
	line := eventLine{Event: "ready", Room: room.ID(), Self: room.Self(), JoinMs: milliseconds(took)}
	text := []string{fmt.Sprintf("Joined room %s as %s in %.1f ms.", room.ID(), room.Self().Short(), milliseconds(took))}
	for _, member := range room.Members() {
		if member.ID == room.Self() && member.Guest {
			line.Role = role(member)
			text = append(text, "You are a "+line.Role+": you hear only the host, and chat only with its permission.")
		}
	}
	c.print(line, text...)
}
