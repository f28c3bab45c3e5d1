package stockpeer

import (
	"context"
	"net"
	"sync"

	"github.com/roomlink/roomlink/identity"
)

// Kind says what an Event reports.
type Kind int

// A linked peer yields Joined, any number of Messages, then Left.
const (
	// Joined follows the opening of both channels.
	Joined Kind = iota + 1
	// Message carries one data-channel message.
	Message
	// Left follows the connection's failure or close. Losing the signaling
	// server, or pion's passing Disconnected state, does not end a link.
	Left
)

// Event is something that a linked peer did. Only a Message has Label and Data.
type Event struct {
	Kind  Kind
	Peer  identity.PeerID
	Label string
	Data  []byte
}

const (
	// maxUnread is how many unread events make messages wait, which pushes back
	// on their senders.
	maxUnread = 1024
	// maxKept is where Joined and Left, which never wait, are dropped instead.
	// Only a peer that nobody reads from gets there.
	maxKept = 1 << 16
)

// inbox queues events. Unlike a channel it holds no memory while empty, which
// would count against pion in a benchmark.
type inbox struct {
	mu      sync.Mutex
	changed sync.Cond
	events  []Event
	closed  bool
}

func newInbox() *inbox {
	b := new(inbox)
	b.changed.L = &b.mu
	return b
}

func (b *inbox) put(event Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for event.Kind == Message && len(b.events) >= maxUnread && !b.closed {
		b.changed.Wait()
	}
	if !b.closed && len(b.events) < maxKept {
		b.events = append(b.events, event)
		b.changed.Broadcast()
	}
}

func (b *inbox) next(ctx context.Context) (Event, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.events) == 0 {
		defer context.AfterFunc(ctx, b.interrupt)()
	}
	for len(b.events) == 0 {
		if b.closed {
			return Event{}, net.ErrClosed
		}
		if err := ctx.Err(); err != nil {
			return Event{}, err
		}
		b.changed.Wait()
	}
	event := b.events[0]
	b.events[0], b.events = Event{}, b.events[1:]
	b.changed.Broadcast()
	return event, nil
}

func (b *inbox) interrupt() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.changed.Broadcast()
}

func (b *inbox) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed, b.events = true, nil
	b.changed.Broadcast()
}
