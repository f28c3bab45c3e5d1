// Package session does signaling in one scope: it signs what goes out, verifies
// and deduplicates what comes in, and picks the transport for each peer.
//
// It knows nothing of rooms or peer connections, so a program that drives pion
// itself can use it to carry offers, answers and candidates. Package dialer
// adds finding a room and reconnecting.
package session

import (
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

type (
	// RoomID is a lower-case version 4 UUID. Its Scope method gives its scope.
	RoomID = wire.RoomID
	// Scope is where signaling happens: "room:<room id>" or "match:<64 hex digits>".
	Scope = wire.Scope
	// Message is an offer or answer (Type and SDP) or a candidate (Type and Candidate).
	Message = wire.Message
	// ICECandidate has the fields of a browser's RTCIceCandidateInit.
	ICECandidate = wire.ICECandidate
	// Signal is a Message that is signed for one scope and one target.
	Signal = wire.Signal
)

// The types of Message.
const (
	Offer     = wire.Offer
	Answer    = wire.Answer
	Candidate = wire.Candidate
)

// NewRoomID returns a random room id.
func NewRoomID() RoomID { return wire.NewRoomID() }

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
