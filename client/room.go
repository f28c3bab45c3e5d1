package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/link"
)

// Room is one player's stay in a room or a match.
type Room struct {
	self     PeerID
	scope    session.Scope
	channels []link.Channel
	inbox    *inbox
	view     atomic.Pointer[view]
	commands chan func(*core)
	// dismissed ends with Close, here or on the client.
	dismissed context.Context
	dismiss   context.CancelFunc
	attempt   <-chan struct{} // closed when the caller of Host or Join has stopped waiting
	ready     chan struct{}   // closed when Host or Join may return
	stopped   chan struct{}   // closed when commands are no longer taken
	done      chan struct{}   // closed when everything is released
	unsent    *PeersError     // set before done is closed
}

// ID returns the room's id, or the match's.
func (r *Room) ID() string {
	_, id, _ := strings.Cut(string(r.scope), ":")
	return id
}

// Self returns this player's peer id.
func (r *Room) Self() PeerID { return r.self }

// Send queues a copy of data for one peer. It never blocks. It fails with ErrNoPeer
// once the peer has gone, which may be before the game has read its PeerLeft.
//
// A reliable channel fails with ErrQueueFull while the peer's game is 4 MiB or
// more behind on it; nothing was queued, and the channel stays usable. An
// unreliable channel never fills: it drops what has waited for 100 ms.
func (r *Room) Send(peer PeerID, channel Channel, data []byte) error {
	to, index, err := r.lookup(peer, channel)
	if err != nil {
		return err
	}
	return to.Send(index, data)
}

// SendWait is Send, but waits for room in the queue until ctx ends. Keep
// reading events meanwhile: two peers that only wait for each other stay full.
func (r *Room) SendWait(ctx context.Context, peer PeerID, channel Channel, data []byte) error {
	to, index, err := r.lookup(peer, channel)
	if err != nil {
		return err
	}
	return to.SendWait(ctx, index, data)
}

// Broadcast is Send to every linked peer. If some cannot take the message, the
// others still get it, and the error is a *PeersError.
// With nobody linked it does nothing.
func (r *Room) Broadcast(channel Channel, data []byte) error {
	_, err := r.broadcast(channel, data)
	return err
}

// BroadcastWait is SendWait to every linked peer. A peer that is behind delays the
// return, but not this message to the others.
func (r *Room) BroadcastWait(ctx context.Context, channel Channel, data []byte) error {
	view, err := r.broadcast(channel, data)
	first, ok := errors.AsType[*PeersError](err)
	if !ok {
		return err
	}
	index, _ := r.channelIndex(view, channel) // The first attempt has found it.
	results := make([]error, len(view.linked))
	var senders sync.WaitGroup
	for i, peer := range view.linked {
		if results[i] = first.Failed[peer.peer]; errors.Is(results[i], ErrQueueFull) {
			senders.Go(func() { results[i] = peer.link.SendWait(ctx, index, data) })
		}
	}
	senders.Wait()
	var failed *PeersError
	for i, peer := range view.linked {
		failed = failed.addSend(peer.peer, results[i])
	}
	return failed.orNil()
}

// broadcast also returns the view whose peers it sent to.
func (r *Room) broadcast(channel Channel, data []byte) (*view, error) {
	view := r.view.Load()
	index, err := r.channelIndex(view, channel)
	if err != nil {
		return view, err
	}
	if err := r.channels[index].CheckSize(len(data), MaxReliableBytes); err != nil {
		return view, err
	}
	var failed *PeersError
	for _, peer := range view.linked {
		failed = failed.addSend(peer.peer, peer.link.Send(index, data))
	}
	return view, failed.orNil()
}

func (r *Room) channelIndex(view *view, channel Channel) (int, error) {
	if view.closed != nil {
		return 0, view.closed
	}
	for i := range r.channels {
		switch {
		case r.channels[i].Label != string(channel):
		case view.barred>>i&1 != 0:
			return 0, fmt.Errorf("%w: sending on %q; ask with Permit", ErrNotPermitted, channel)
		default:
			return i, nil
		}
	}
	return 0, fmt.Errorf("%w: %q", ErrUnknownChannel, channel)
}

func (r *Room) lookup(peer PeerID, channel Channel) (*link.Link, int, error) {
	view := r.view.Load()
	index, err := r.channelIndex(view, channel)
	if err != nil {
		return nil, 0, err
	}
	to, ok := view.byID[peer]
	if !ok {
		return nil, 0, ErrNoPeer
	}
	return to.link, index, nil
}

// Poll yields the events that are waiting now, and never blocks. Those that
// arrive during the loop wait for the next call, so a flood cannot stall a
// frame. Breaking out early loses nothing.
func (r *Room) Poll() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for range r.inbox.len() {
			if event, ok, _ := r.inbox.take(); !ok || !yield(event) {
				return
			}
		}
	}
}

// Next waits for the next event. After the RoomClosed event it returns that
// event's error. If ctx ends first, the room is unaffected.
func (r *Room) Next(ctx context.Context) (Event, error) {
	for woken := false; ; woken = true {
		if err := ctx.Err(); err != nil && !woken {
			return Event{}, err
		}
		if event, ok, err := r.inbox.take(); ok || err != nil {
			if woken && (err != nil || event.Kind == RoomClosed || r.inbox.len() > 0) {
				r.inbox.signal() // Pass the turn to any other reader.
			}
			return event, err
		}
		select {
		case <-r.inbox.ready:
		case <-ctx.Done():
			return Event{}, ctx.Err()
		}
	}
}

// Events yields each event as Next would, up to RoomClosed or until ctx ends.
// Breaking out early loses nothing.
func (r *Room) Events(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for {
			if event, err := r.Next(ctx); err != nil || !yield(event) {
				return
			}
		}
	}
}

// Leave delivers what is queued, says goodbye and releases the room. It waits
// for each peer to confirm, until ctx ends or for at most a minute. A
// *PeersError names the peers that may have missed something.
func (r *Room) Leave(ctx context.Context) error {
	_ = r.do(func(k *core) error { k.leave(nil, leaveTimeout); return nil })
	select {
	case <-r.done:
	case <-ctx.Done():
		_ = r.do(func(k *core) error { k.leave(nil, 0); return nil })
		<-r.done
	}
	return r.unsent.orNil()
}

// Close is Leave with a limit of one second. Events that are still unread can
// be read afterwards.
func (r *Room) Close() error {
	r.dismiss()
	<-r.done
	return r.unsent.orNil()
}

// do runs command on the room's goroutine and returns its result.
func (r *Room) do(command func(*core) error) error {
	result := make(chan error, 1)
	select {
	case r.commands <- func(k *core) {
		err := command(k)
		k.publish()
		result <- err
	}:
		return <-result
	case <-r.stopped:
		return r.view.Load().closed
	}
}
