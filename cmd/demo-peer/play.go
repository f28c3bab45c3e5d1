package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/cmd/demo-peer/internal/chat"
	"github.com/roomlink/roomlink/cmd/demo-peer/internal/desk"
	"github.com/roomlink/roomlink/cmd/demo-peer/internal/live"
)

// chatFlags are shared by host and join.
type chatFlags struct {
	Echo  bool `help:"Return each message to its sender."`
	Plain bool `help:"Print plain lines on a terminal too."`
}

// visit is one stay in a room.
type visit struct {
	enter entrance
	// verb is "host" or "join".
	verb string
	// arrive announces the room, which took that long to enter.
	arrive func(room *client.Room, took time.Duration) error
	// desk, if set, takes the commands in the input.
	desk *desk.Desk
}

// An entrance hosts or joins a room, and shows watch the attempt if it can.
type entrance func(ctx context.Context, watch func(*client.Pending)) (*client.Room, error)

func watched(start func(context.Context) *client.Pending) entrance {
	return func(ctx context.Context, watch func(*client.Pending)) (*client.Room, error) {
		pending := start(ctx)
		watch(pending)
		<-pending.Done()
		return pending.Result()
	}
}

// screen is where a visit is shown, beside the console's lines.
type screen interface {
	io.Reader
	ShowAttempt(*client.Pending)
	ShowRoom(*client.Room)
	ShowPrompts(func() []string)
	// Absorb reports whether the screen shows an event by itself, without a line.
	Absorb(client.Event) bool
}

// pipe is no screen at all.
type pipe struct{ io.Reader }

func (pipe) ShowAttempt(*client.Pending) {}
func (pipe) ShowRoom(*client.Room)       {}
func (pipe) ShowPrompts(func() []string) {}
func (pipe) Absorb(client.Event) bool    { return false }

// live reports whether the visit gets the live view.
func (f chatFlags) live(o *options) bool {
	return !f.Plain && !o.JSON &&
		term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb"
}

// play enters a room and chats there, until ctx ends or the time is up.
func (f chatFlags) play(ctx context.Context, o *options, out *console, v visit) error {
	if !f.live(o) {
		return f.stay(ctx, o, out, v, pipe{os.Stdin})
	}
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	view := live.Start(quit)
	restore := out.divert(view)
	err := f.stay(ctx, o, out, v, view)
	restore()
	return errors.Join(err, view.Close())
}

func (f chatFlags) stay(ctx context.Context, o *options, out *console, v visit, shown screen) error {
	began := time.Now()
	out.log.Debug("connecting", "timeout", o.Timeout)
	entering, cancel := context.WithTimeout(ctx, o.Timeout)
	room, err := v.enter(entering, shown.ShowAttempt)
	cancel()
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("interrupted while connecting")
	case err != nil:
		return fmt.Errorf("cannot %s: %w", v.verb, err)
	}
	shown.ShowRoom(room)
	if err := v.arrive(room, time.Since(began)); err != nil {
		return err
	}
	var command func(string)
	if v.desk != nil {
		command = v.desk.Do
		shown.ShowPrompts(v.desk.Prompts)
	}
	return chat.Run(ctx, room, chat.Config{
		Input: shown, Command: command, Echo: f.Echo, For: o.For, Patience: o.Timeout, Notef: out.notef,
		Show: func(event client.Event) error {
			if !shown.Absorb(event) {
				out.printEvent(room, event)
			}
			return out.failure()
		},
	})
}
