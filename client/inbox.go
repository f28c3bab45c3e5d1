package client

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gammazero/deque"

	"github.com/roomlink/roomlink/internal/link"
)

const (
	// maxUnreadUnreliable bounds one peer's unread unreliable messages, by cost.
	maxUnreadUnreliable = 1 << 20
	// Peers that come and go while the game reads nothing would fill memory with
	// their events, so beyond these the room takes no new link.
	maxUnreadNotices = 4096
	maxDepartedCost  = 64 << 20
	// keptEntries is how much room a busy inbox keeps, so that bursts allocate nothing.
	keptEntries = 4096
)

// inbox is a room's one stream of events. The links' flow control bounds its
// reliable messages.
type inbox struct {
	channels []link.Channel
	epoch    time.Time
	ready    chan struct{} // holds a token while there may be something to take

	mu       sync.Mutex
	entries  deque.Deque[entry]
	notices  int
	departed int // cost of the unread messages of peers that have left
	err      error
}

// source is one stay of one peer, from PeerJoined to PeerLeft.
type source struct {
	peer PeerID
	link *link.Link
	// barred holds, as bits, the channels that are closed to a guest.
	barred atomic.Uint32
	// unreliable holds the messages themselves, so that the oldest can be dropped
	// from the middle of the stream. inbox.entries has a placeholder for each.
	unreliable     deque.Deque[entry]
	placeholders   int
	unreliableCost int
	reliableCost   int
	dropped        uint64
	left           bool
}

// entry is a notice, a message, or a placeholder for an unreliable message.
type entry struct {
	notice  *Event
	from    *source
	data    []byte
	at      time.Duration // since epoch
	channel int
}

const placeholder = -1

func newInbox(channels []link.Channel) *inbox {
	return &inbox{channels: channels, epoch: time.Now(), ready: make(chan struct{}, 1)}
}

func (in *inbox) signal() {
	select {
	case in.ready <- struct{}{}:
	default:
	}
}

// notify adds an event that is never dropped.
func (in *inbox) notify(event Event) {
	event.At = time.Now()
	in.mu.Lock()
	defer in.mu.Unlock()
	in.entries.PushBack(entry{notice: &event})
	in.notices++
	if event.Kind == RoomClosed {
		in.err = event.Err
	}
	in.signal()
}

// inform adds an event about state that the game can also ask for, unless it
// has stopped reading.
func (in *inbox) inform(event Event) {
	if !in.congested() {
		in.notify(event)
	}
}

func (in *inbox) congested() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.notices >= maxUnreadNotices || in.departed >= maxDepartedCost
}

// depart adds a PeerLeft, after which from delivers nothing.
func (in *inbox) depart(from *source, cause Cause, err error) {
	in.mu.Lock()
	from.left = true
	in.departed += from.reliableCost + from.unreliableCost
	in.mu.Unlock()
	in.notify(Event{Kind: PeerLeft, Peer: from.peer, Cause: cause, Err: err})
}

func (in *inbox) deliver(from *source, channel int, messages [][]byte) {
	if from.barred.Load()>>channel&1 != 0 {
		in.discard(from, channel, messages)
		return
	}
	at := time.Since(in.epoch)
	in.mu.Lock()
	defer in.mu.Unlock()
	if from.left {
		return
	}
	for _, data := range messages {
		message := entry{from: from, data: data, at: at, channel: channel}
		if !in.channels[channel].Unreliable {
			from.reliableCost += link.Cost(len(data))
			in.entries.PushBack(message)
			continue
		}
		from.unreliable.PushBack(message)
		from.unreliableCost += link.Cost(len(data))
		if from.placeholders < from.unreliable.Len() && from.unreliableCost <= maxUnreadUnreliable {
			from.placeholders++
			in.entries.PushBack(entry{from: from, channel: placeholder})
		}
		for from.unreliableCost > maxUnreadUnreliable {
			from.unreliableCost -= link.Cost(len(from.unreliable.PopFront().data))
			from.dropped++
		}
	}
	in.entries.SetBaseCap(min(in.entries.Cap(), keptEntries))
	in.signal()
}

func (in *inbox) discard(from *source, channel int, messages [][]byte) {
	for _, data := range messages {
		if !in.channels[channel].Unreliable {
			from.link.Consumed(channel, len(data))
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	from.dropped += uint64(len(messages))
}

func (in *inbox) len() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.entries.Len()
}

func (in *inbox) droppedFrom(from *source) uint64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return from.dropped
}

// take returns the next event. If there is none and the room has ended, it says why.
func (in *inbox) take() (Event, bool, error) {
	next, ok, err := in.pop()
	switch {
	case !ok:
		return Event{}, false, err
	case next.notice != nil:
		return *next.notice, true, nil
	}
	channel := &in.channels[next.channel]
	if !channel.Unreliable {
		next.from.link.Consumed(next.channel, len(next.data))
	}
	return Event{Kind: Message, Peer: next.from.peer, Channel: Channel(channel.Label), Data: next.data, At: in.epoch.Add(next.at)}, true, nil
}

func (in *inbox) pop() (entry, bool, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.entries.Len() > 0 {
		next := in.entries.PopFront()
		from := next.from
		switch {
		case next.notice != nil:
			in.notices--
			return next, true, nil
		case next.channel != placeholder:
			from.reliableCost -= link.Cost(len(next.data))
		default:
			if from.placeholders--; from.unreliable.Len() == 0 {
				continue // Its message was dropped for a larger one.
			}
			next = from.unreliable.PopFront()
			from.unreliableCost -= link.Cost(len(next.data))
		}
		if from.left {
			in.departed -= link.Cost(len(next.data))
		}
		return next, true, nil
	}
	return entry{}, false, in.err
}
