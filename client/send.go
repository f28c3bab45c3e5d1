package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/roomlink/roomlink/internal/link"
)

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
	return r.sendResult(to.Send(index, data))
}

// SendWait is Send, but waits for room in the queue until ctx ends. Keep
// reading events meanwhile: two peers that only wait for each other stay full.
func (r *Room) SendWait(ctx context.Context, peer PeerID, channel Channel, data []byte) error {
	to, index, err := r.lookup(peer, channel)
	if err != nil {
		return err
	}
	return r.sendResult(to.SendWait(ctx, index, data))
}

// Broadcast is Send to every linked peer. If some cannot take the message, the
// others still get it, and the error is a *PeersError. With nobody linked it does
// nothing.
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
			senders.Go(func() { results[i] = r.sendResult(peer.link.SendWait(ctx, index, data)) })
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
		failed = failed.addSend(peer.peer, r.sendResult(peer.link.Send(index, data)))
	}
	return view, failed.orNil()
}

// sendResult tells a link that this player is leaving from a peer that has gone. The
// peer will take the goodbye to mean that everything has arrived.
func (r *Room) sendResult(err error) error {
	if err == nil || !errors.Is(err, ErrNoPeer) {
		return err
	}
	return cmp.Or(r.view.Load().closed, err)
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
