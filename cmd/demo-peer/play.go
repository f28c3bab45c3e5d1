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
	"github.com/roomlink/roomlink/cmd/demo-peer/internal/live"
)

// chatFlags are shared by host and join.
type chatFlags struct {
	Echo  bool `help:"Return each message to its sender."`
	Plain bool `help:"Print plain lines on a terminal too."`
}

// visit is one stay in a room.
type visit struct {
	hosting bool
	enter   entrance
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
	// Absorb reports whether the screen shows an event by itself, without a line.
	Absorb(client.Event) bool
}

// pipe is no screen at all.
type pipe struct{ io.Reader }

func (pipe) ShowAttempt(*client.Pending) {}
func (pipe) ShowRoom(*client.Room)       {}
func (pipe) Absorb(client.Event) bool    { return false }

func onTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb"
}

// play enters a room and chats there, until ctx ends or the time is up.
func (f chatFlags) play(ctx context.Context, o *options, out *console, v visit) error {
	if f.Plain || o.JSON || !onTerminal() {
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
	case err != nil && v.hosting:
		return fmt.Errorf("cannot host: %w", err)
	case err != nil:
		return fmt.Errorf("cannot join: %w", err)
	}
	shown.ShowRoom(room)
	if v.hosting {
		out.printHosting(room, o.Loopback)
	} else {
		out.printJoined(room, time.Since(began))
	}
	return chat.Run(ctx, room, chat.Config{
		Input: shown, Echo: f.Echo, For: o.For, Patience: o.Timeout, Notef: out.notef,
		Show: func(event client.Event) error {
			if !shown.Absorb(event) {
				out.printEvent(room, event)
			}
			return out.failure()
		},
	})
}
