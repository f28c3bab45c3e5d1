package client

import (
	"context"
	"errors"
	"sync"

	"github.com/roomlink/roomlink/client/dialer"
)

// ErrPending is Pending.Result's error while the attempt goes on.
var ErrPending = errors.New("still connecting")

// Progress is how far an attempt has come.
type Progress struct {
	// Found says that the host has answered, and the link is being made.
	Found bool
	// Undecided says that the host's Config.Approve has been thinking for over a second.
	Undecided bool
	// Routes says how each server, and gossip, stands.
	Routes []dialer.Outcome
}

// Pending is a Host or Join that runs in the background, for a game loop to poll.
type Pending struct {
	cancel context.CancelFunc
	done   chan struct{}

	mu        sync.Mutex
	watched   *Room
	room      *Room
	err       error
	taken     bool // Result has returned the room
	cancelled bool
}

// StartHost is Host without the wait.
func (c *Client) StartHost(ctx context.Context, config RoomConfig) *Pending {
	return c.start(ctx, func(ctx context.Context, p *Pending) (*Room, error) { return c.host(ctx, config, p) })
}

// StartJoin is Join without the wait.
func (c *Client) StartJoin(ctx context.Context, inviteOrID string) *Pending {
	return c.start(ctx, func(ctx context.Context, p *Pending) (*Room, error) { return c.join(ctx, inviteOrID, p) })
}

func (c *Client) start(ctx context.Context, attempt func(context.Context, *Pending) (*Room, error)) *Pending {
	ctx, cancel := context.WithCancel(ctx)
	p := &Pending{cancel: cancel, done: make(chan struct{}), err: ErrPending}
	finish := func(room *Room, err error) {
		cancel()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.room, p.err = room, err
		p.discardIfCancelled()
		close(p.done)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		finish(nil, closedError{})
	} else {
		c.workers.Go(func() { finish(attempt(ctx, p)) })
	}
	return p
}

func (p *Pending) watch(room *Room) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.watched = room
	}
}

// Done is closed when Result is final.
func (p *Pending) Done() <-chan struct{} { return p.done }

// Result returns what Host or Join would, or ErrPending. It does not block.
func (p *Pending) Result() (*Room, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken = p.room != nil
	return p.room, p.err
}

// Progress returns how far the attempt has come. It does not block.
func (p *Pending) Progress() (progress Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watched != nil {
		if view := p.watched.view.Load(); view.dialer != nil {
			progress = Progress{Found: view.found, Undecided: view.undecided, Routes: view.dialer.Outcomes()}
		}
	}
	return progress
}

// Cancel gives up without blocking. A room that Result has not returned yet is
// left; one that it has returned is unaffected.
func (p *Pending) Cancel() {
	p.cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cancelled = true
	p.discardIfCancelled()
}

func (p *Pending) discardIfCancelled() {
	if p.cancelled && p.room != nil && !p.taken {
		p.room.end()
		p.room, p.err = nil, context.Canceled
	}
}
