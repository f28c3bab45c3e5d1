package client

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/link"
)

// Room is one player's stay in a room or a match. Host, Members, Peers and the like
// tell how it stands now, which may be ahead of the events that the game has read.
type Room struct {
	self     PeerID
	scope    session.Scope
	channels []link.Channel
	inbox    *inbox
	view     atomic.Pointer[view]
	commands chan func(*core)
	// life ends with Close, here or on the client.
	life    context.Context
	end     context.CancelFunc
	attempt <-chan struct{} // closed when the caller of Host or Join has stopped waiting
	ready   chan struct{}   // closed when Host or Join may return
	stopped chan struct{}   // closed when commands are no longer taken
	done    chan struct{}   // closed when everything is released
	unsent  *PeersError     // set before done is closed
}

// ID returns the room's id, or the match's.
func (r *Room) ID() string {
	_, id, _ := strings.Cut(string(r.scope), ":")
	return id
}

// Self returns this player's peer id.
func (r *Room) Self() PeerID { return r.self }

// Leave delivers what is queued, says goodbye and releases the room. It waits
// for each peer to confirm, until ctx ends or for at most a minute, and for a
// silent peer no longer than Config.Grace. A *PeersError names the peers that may
// have missed something.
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
	r.end()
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
