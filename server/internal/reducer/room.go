// Package reducer is the signaling server's logic for one scope. State, an
// input and the time go in, and effects come out. It does no I/O and reads no
// clock or randomness, so any host that can hold sockets and set one alarm can
// drive it.
package reducer

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	registerTimeout = 10 * time.Second
	framesPerMinute = 1200
	maxNonces       = 65536
	// maxPending bounds the sockets that have yet to register.
	maxPending = 4 * wire.MaxPeers
)

// Room is the state of one scope. It is not safe for concurrent use.
type Room struct {
	scope       wire.Scope
	peerTimeout time.Duration

	pending []*conn // Oldest first.
	members []*conn // The roster.
	proofs  *wire.NonceTable
	signals *wire.NonceTable

	nextPing  time.Time
	wake      time.Time // Never later than the earliest deadline.
	nextCheck time.Time // Zero on an open server.
	// hostedUntil is when guests can no longer signal each other. It lets a room
	// change hosts, but not run without a token.
	hostedUntil time.Time

	// Of the step in progress.
	effects      []Effect
	codesChanged bool
}

// conn is a socket. Its fields are exported to be saved.
type conn struct {
	ID   ConnID
	Peer identity.PeerID // Empty until it registers.
	// Deadline is the last instant for its register, or for its next pong.
	Deadline time.Time
	Frames   Window
	// Early holds the hashes of early frames whose copies are still to arrive.
	Early [][sha256.Size]byte

	Pass       Pass      `json:",omitzero"`
	Codes      []listing `json:",omitempty"`
	Heartbeats Window    `json:",omitzero"`
	// Request is the heartbeat that awaits the token store.
	Request *wire.Nonce `json:",omitzero"`
}

// New returns an empty room that drops a member after peerTimeout without a pong.
func New(scope wire.Scope, peerTimeout time.Duration) *Room {
	return &Room{
		scope:       scope,
		peerTimeout: peerTimeout,
		proofs:      wire.NewNonceTable(maxNonces),
		signals:     wire.NewNonceTable(maxNonces),
	}
}

func (r *Room) open(id ConnID, pass Pass, early [][]byte, now time.Time) {
	// The oldest gives way. A real client registers within a round trip, so
	// idle sockets cannot keep it out.
	if len(r.pending) >= maxPending {
		r.close(r.pending[0], wire.CodeRegisterTimeout)
	}
	c := &conn{ID: id, Pass: pass, Deadline: now.Add(registerTimeout)}
	r.pending = append(r.pending, c)
	r.wakeFor(c, now)
	for _, data := range early {
		c.Early = append(c.Early, sha256.Sum256(data))
		r.receive(c, data, now)
		if r.conn(id) == nil {
			return
		}
	}
}

func (c *conn) registered() bool { return c.Peer != "" }

func (r *Room) conn(id ConnID) *conn {
	for _, list := range [][]*conn{r.members, r.pending} {
		if i := slices.IndexFunc(list, func(c *conn) bool { return c.ID == id }); i >= 0 {
			return list[i]
		}
	}
	return nil
}

// seat returns peer's place in the roster, or -1.
func (r *Room) seat(peer identity.PeerID) int {
	return slices.IndexFunc(r.members, func(c *conn) bool { return c.Peer == peer })
}

// remove forgets c, and tells the others if it was on the roster.
func (r *Room) remove(c *conn) {
	r.codesChanged = r.codesChanged || len(c.Codes) > 0
	if i := slices.Index(r.pending, c); i >= 0 {
		r.pending = slices.Delete(r.pending, i, i+1)
	}
	if i := slices.Index(r.members, c); i >= 0 {
		r.members = slices.Delete(r.members, i, i+1)
		r.send(wire.PeerLeft{Peer: c.Peer}, r.members...)
	}
}

func (r *Room) close(c *conn, code wire.Code) {
	r.remove(c)
	r.effects = append(r.effects, Effect{Kind: Close, Conn: c.ID, Code: code})
}

func (r *Room) send(frame wire.Frame, to ...*conn) {
	data, err := wire.EncodeFrame(frame)
	if err != nil {
		panic(err) // The room's own frames hold only verified ids and fixed codes.
	}
	for _, c := range to {
		r.effects = append(r.effects, Effect{Kind: Send, Conn: c.ID, Data: data})
	}
}

// Member is one place on the roster.
type Member struct {
	Conn ConnID
	Peer identity.PeerID
}

// Members returns the roster, in order.
func (r *Room) Members() []Member {
	members := make([]Member, len(r.members))
	for i, c := range r.members {
		members[i] = Member{c.ID, c.Peer}
	}
	return members
}

// conns returns the roster and then the pending sockets, in a slice of its own.
func (r *Room) conns() []*conn { return slices.Concat(r.members, r.pending) }
