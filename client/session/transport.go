package session

import (
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

// Signal is a Message that is signed for one scope and one target. Only a
// Transport handles one. Its fields are Scope, Target, Signer, Message,
// Timestamp (Unix milliseconds), Nonce (16 bytes) and Signature (64 bytes).
type Signal = wire.Signal

// Reach is how surely a transport delivers to a peer. Greater is better.
type Reach int

// The degrees of Reach.
const (
	// Unreachable means that the peer is known not to be there.
	Unreachable Reach = iota
	// Broadcast means that the peer gets the signal if it is listening.
	Broadcast
	// Listed means that the peer is in the transport's roster.
	Listed
	// Linked means that peer connections lead to the peer, with no server between.
	Linked
)

// Delivery is what a transport received: a signal or a roster.
type Delivery struct {
	// Signal need not be verified. The session does that.
	Signal *Signal
	// Roster is the whole roster after a change, in order of arrival.
	Roster []identity.PeerID
}

// Transport carries one scope's signals. Implementations must be comparable
// and safe for concurrent use.
type Transport interface {
	// String names the transport in errors and logs. It holds no secret.
	String() string
	// Now is the time by which signals on this transport are dated and judged.
	Now() time.Time
	// Reach says whether sending to peer is worth trying.
	Reach(peer identity.PeerID) Reach
	// Send queues a signal without blocking. Success does not mean delivery.
	Send(Signal) error
	// Receive blocks until something arrives. An error means that the transport
	// has ended.
	Receive() (Delivery, error)
	// Close unblocks Receive and releases everything. It may be called again.
	Close() error
}
