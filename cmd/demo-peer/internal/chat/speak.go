package chat

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/roomlink/roomlink/client"
)

// meshPatience is how long a newcomer's input waits for links to the other
// members, which follow the link to the host. In a star they never come.
const meshPatience = 2 * time.Second

const unsent = "leaving with input that was not sent to everyone: %v"

// speak sends the input's lines, until it or ctx ends.
func (c *conversation) speak(ctx context.Context) error {
	lines := make(chan []byte, 1)
	var readErr error
	go func() {
		defer close(lines)
		readErr = readLines(ctx, c.Input, lines)
	}()
	c.awaitMesh(ctx)
	for {
		select {
		case <-ctx.Done():
			if len(lines) > 0 {
				c.Notef(unsent, "there was no time")
			}
			return nil
		case line, more := <-lines:
			if !more {
				return readErr
			}
			if err := c.broadcast(ctx, line); err != nil {
				if ctx.Err() == nil {
					return err
				}
				c.Notef(unsent, err)
				return nil
			}
		}
	}
}

// readLines yields lines without their endings. One that no message can hold comes in parts.
func readLines(ctx context.Context, input io.Reader, lines chan<- []byte) error {
	const longest = client.MaxReliableBytes + len("\r\n")
	scanner := bufio.NewScanner(input)
	scanner.Buffer(nil, longest)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		if advance == 0 && len(data) == longest {
			advance = characterStart(data, client.MaxReliableBytes)
			line = data[:advance]
		}
		return advance, line, err
	})
	for scanner.Scan() {
		select {
		case lines <- bytes.Clone(scanner.Bytes()):
		case <-ctx.Done():
			return nil
		}
	}
	if err := scanner.Err(); err != nil {
		return fmt.Errorf("reading input: %w", err)
	}
	return nil
}

// characterStart moves index back to where a UTF-8 character starts, if one is near.
func characterStart(text []byte, index int) int {
	for i := index; i > max(0, index-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) {
			return i
		}
	}
	return index
}

// awaitMesh waits until every member is linked. The roster may still be on its
// way, but seats are given lowest first, so this player's says how many came before.
func (c *conversation) awaitMesh(ctx context.Context) {
	patience := meshPatience
	if c.For > 0 {
		patience = min(patience, c.For/2)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for len(c.room.Peers()) < max(len(c.room.Members())-1, c.room.Seat()) && c.awaitPeer(ctx) {
		continue
	}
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
