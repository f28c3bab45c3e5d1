// Package chat is a line-by-line conversation in a room.
package chat

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/roomlink/roomlink/client"
)

// hurriedPatience bounds a leave that a person is waiting for.
const hurriedPatience = 2 * time.Second

// Config describes a conversation.
type Config struct {
	// Input's lines go reliably to every peer, and wait while there is none. Its
	// end does not end the conversation. A Read that blocks may outlast Run.
	Input io.Reader
	// Command, if set, gets the lines that start with a slash, without it, and ahead
	// of lines that are waiting. Two slashes send one.
	Command func(string)
	// Show gets each event in order, those that come while leaving included. An
	// error ends the conversation.
	Show func(client.Event) error
	// Notef is told of whatever was not delivered as it was written.
	Notef func(format string, args ...any)
	// Echo returns each message to its sender.
	Echo bool
	// For, if set, ends the conversation after this long.
	For time.Duration
	// Patience is how long a peer may hold up an echo, or the leave after For.
	Patience time.Duration
}

type conversation struct {
	Config
	room *client.Room
	// arrived is signalled when a peer joins.
	arrived chan struct{}
	// deaf holds the peers that get no more echoes, because they missed one.
	deaf map[client.PeerID]bool
	// refusedAt is when the host last said no to this guest.
	refusedAt time.Time
}

// Run converses until ctx ends, the time is up or the room closes, and then
// leaves the room.
func Run(ctx context.Context, room *client.Room, config Config) error {
	c := &conversation{Config: config, room: room, arrived: make(chan struct{}, 1), deaf: map[client.PeerID]bool{}}
	talking, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if c.For > 0 {
		defer time.AfterFunc(c.For, func() { stop(nil) }).Stop()
	}
	var speaking, listening sync.WaitGroup
	var inputErr, roomErr error
	speaking.Go(func() {
		if inputErr = c.speak(talking); inputErr != nil {
			stop(inputErr)
		}
	})
	listening.Go(func() { roomErr = c.listen(talking); stop(roomErr) })
	<-talking.Done()
	speaking.Wait()
	c.leave(ctx)
	listening.Wait()
	return errors.Join(inputErr, roomErr)
}

func (c *conversation) leave(ctx context.Context) {
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.Patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(hurriedPatience, cancel) })()
	if err := c.room.Leave(leaving); err != nil {
		c.Notef("left before every peer had everything: %v", err)
	}
}

// listen shows events until the room has closed. It fails unless this player or
// the host closed it on purpose.
func (c *conversation) listen(talking context.Context) error {
	var lastCause client.Cause
	for {
		event, err := c.room.Next(context.WithoutCancel(talking))
		if err != nil {
			hostLeft := errors.Is(err, client.ErrHostLeft) && (lastCause == client.Left || lastCause == client.Closed)
			if talking.Err() != nil || hostLeft {
				return nil
			}
			return err
		}
		if err := c.Show(event); err != nil {
			return err
		}
		switch event.Kind {
		case client.PeerJoined:
			select {
			case c.arrived <- struct{}{}:
			default:
			}
		case client.PeerLeft:
			lastCause = event.Cause
			delete(c.deaf, event.Peer)
		case client.Message:
			if c.Echo && !c.deaf[event.Peer] {
				c.echo(talking, event)
			}
		}
	}
}

// echo waits for a slow sender, which pushes back on it. One that stops reading
// gets no more echoes at all, so that it sees no gap and holds up nobody else.
func (c *conversation) echo(talking context.Context, event client.Event) {
	waiting, cancel := context.WithTimeout(talking, c.Patience)
	defer cancel()
	err := c.room.SendWait(waiting, event.Peer, event.Channel, event.Data)
	if err != nil && event.Channel == client.Reliable && talking.Err() == nil && !gone(err) {
		c.deaf[event.Peer] = true
		c.Notef("no longer echoing to %s, who did not take a message: %v", event.Peer.Short(), err)
	}
}

// gone reports whether a send failed because the peer or the room has ended,
// which the events tell.
func gone(err error) bool {
	return errors.Is(err, client.ErrNoPeer) || errors.Is(err, client.ErrClosed)
}
