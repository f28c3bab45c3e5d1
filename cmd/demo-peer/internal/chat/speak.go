package chat

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/roomlink/roomlink/client"
)

// meshPatience is how long a newcomer's input waits for links to the other
// members, which follow the link to the host. In a star they never come.
const meshPatience = 2 * time.Second

// askAgainAfter spares a host who has said no one question for each line that waits.
const askAgainAfter = 5 * time.Second

const unsent = "leaving with input that was not sent to everyone: %v"

// speak sends the input's lines, until it or ctx ends.
func (c *conversation) speak(ctx context.Context) error {
	in := newInput()
	var readErr error
	go func() {
		defer close(in.lines)
		readErr = in.read(ctx, c.Input, c.Command)
	}()
	c.awaitMesh(ctx)
	for {
		select {
		case <-ctx.Done():
			if len(in.lines) > 0 {
				c.Notef(unsent, "there was no time")
			}
			return nil
		case line, more := <-in.lines:
			if !more {
				return readErr
			}
			in.space.Release(int64(len(line)))
			if err := c.broadcast(ctx, line); errors.Is(err, client.ErrNotPermitted) {
				c.Notef("not sent, because the host does not allow it: %.60q", line)
			} else if err != nil {
				if ctx.Err() == nil {
					return err
				}
				c.Notef(unsent, err)
				return nil
			}
		}
	}
}

// awaitMesh waits until every link that this player will have is up.
func (c *conversation) awaitMesh(ctx context.Context) {
	patience := meshPatience
	if c.For > 0 {
		patience = min(patience, c.For/2)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for len(c.room.Peers()) < c.linksExpected() && c.awaitPeer(ctx) {
		continue
	}
}

// linksExpected leaves out guests, who link to the host alone. The roster may still be on
// its way, but seats are given lowest first, so this player's says how many came before.
func (c *conversation) linksExpected() int {
	members, before := 0, c.room.Seat()
	for _, member := range c.room.Members() {
		switch {
		case !member.Guest:
			members++
		case member.ID == c.room.Self():
			return 1
		case member.Seat != client.NoSeat && member.Seat < c.room.Seat():
			before--
		}
	}
	return max(members-1, before)
}

func (c *conversation) awaitPeer(ctx context.Context) bool {
	select {
	case <-c.arrived:
		return true
	case <-ctx.Done():
		return false
	}
}

// broadcast returns once line is queued for every peer, and for at least one.
func (c *conversation) broadcast(ctx context.Context, line []byte) error {
	for {
		queued := false
		for _, peer := range c.room.Peers() {
			err := c.send(ctx, peer.ID, line)
			if errors.Is(err, client.ErrNotPermitted) {
				if err = c.askToChat(ctx); err == nil {
					err = c.send(ctx, peer.ID, line)
				}
			}
			if err != nil && !gone(err) {
				return fmt.Errorf("%s did not take it: %w", peer.ID.Short(), err)
			}
			queued = queued || err == nil
		}
		if queued {
			return nil
		}
		if !c.awaitPeer(ctx) {
			return errors.New("nobody was there")
		}
	}
}

// askToChat waits for the host's word on a guest.
func (c *conversation) askToChat(ctx context.Context) error {
	if time.Since(c.refusedAt) < askAgainAfter {
		return client.ErrNotPermitted
	}
	c.Notef("asking the host for permission to chat")
	err := c.room.Permit(ctx, c.room.Self(), client.Play)
	if errors.Is(err, client.ErrNotPermitted) {
		c.refusedAt = time.Now()
	}
	return err
}

// send halves a line until the peer can take it, since a plain peer has a limit of its own.
func (c *conversation) send(ctx context.Context, to client.PeerID, line []byte) error {
	err := c.room.SendWait(ctx, to, client.Reliable, line)
	if !errors.Is(err, client.ErrTooLarge) || len(line) < 2 {
		return err
	}
	middle := characterStart(line, len(line)/2)
	if err := c.send(ctx, to, line[:middle]); err != nil {
		return err
	}
	return c.send(ctx, to, line[middle:])
}
