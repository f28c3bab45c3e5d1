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

// ConnID names a socket. The driver picks it, and never zero or one still in use.
type ConnID uint64

// InputKind says what happened.
type InputKind uint8

// The things that happen to a room. Inputs about a socket that the room has
// closed are ignored.
const (
	// Opened is a socket whose upgrade has passed every check.
	Opened InputKind = iota + 1
	// Received is a frame.
	Received
	// Ponged is a WebSocket pong.
	Ponged
	// Closed is a socket that has ended.
	Closed
	// Woke is the alarm that Output.Wake asked for. An early one is harmless.
	Woke
	// Checked is the token store's answer to a Check.
	Checked
	// TokensChanged has every token in use checked now.
	TokensChanged
)

// Input is one thing that happened.
type Input struct {
	Kind InputKind
	Conn ConnID
	// Data is the frame of Received. Effects may refer to it, so it must not be reused.
	Data []byte
	// Early holds the frames of the upgrade request's early header, for Opened.
	Early [][]byte
	// Pass is for Opened.
	Pass Pass
	// Token and Verdict are for Checked. A valid token's Verdict is empty.
	Token   wire.TokenID
	Verdict wire.Code
}

// EffectKind says what the driver must do.
type EffectKind uint8

// The things a room asks for.
const (
	// Send writes Data as a text frame.
	Send EffectKind = iota + 1
	// Ping writes a WebSocket ping.
	Ping
	// Close ends the socket with status 1008 and Code, after its earlier Sends.
	Close
	// Check looks up Token in the token store, and reports Checked. It has no Conn.
	Check
)

// Effect is one thing to do to a socket.
type Effect struct {
	Kind EffectKind
	Conn ConnID
	// Data may be shared between effects, and must not be changed.
	Data []byte
	// From is the sender of a relayed signal, and zero for the server's own frames.
	From  ConnID
	Code  wire.Code
	Token wire.TokenID
}

// Output is the result of a step.
type Output struct {
	// Effects are to be carried out in order.
	Effects []Effect
	// Wake is when the room next needs Woke. It is zero when the room holds no
	// socket and no live nonce, and can be discarded.
	Wake time.Time
	// CodesChanged says that CodeKeys may have changed.
	CodesChanged bool
}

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

// Step applies one input.
func (r *Room) Step(in Input, now time.Time) Output {
	if slices.ContainsFunc(r.members, (*conn).holder) {
		r.hostedUntil = now.Add(wire.LeaseTime)
	}
	switch c := r.conn(in.Conn); {
	case in.Kind == Opened:
		r.open(in.Conn, in.Pass, in.Early, now)
	case in.Kind == Checked:
		r.checked(in.Token, in.Verdict)
	case in.Kind == TokensChanged:
		r.checkTokens(now)
	case in.Kind == Woke:
		r.expire(now)
	case c == nil:
	case in.Kind == Received:
		if !c.takeEarly(in.Data) {
			r.receive(c, in.Data, now)
		}
	case in.Kind == Ponged && c.registered():
		c.Deadline = now.Add(r.peerTimeout)
	case in.Kind == Closed:
		r.remove(c)
	}
	if len(r.pending)+len(r.members) == 0 {
		r.nextCheck = time.Time{}
		r.schedule(now)
	}
	out := Output{r.effects, r.wake, r.codesChanged}
	r.effects, r.codesChanged = nil, false
	return out
}

func (r *Room) open(id ConnID, pass Pass, early [][]byte, now time.Time) {
	// The oldest gives way. A real client registers within a round trip, so
	// idle sockets cannot keep it out.
	if len(r.pending) >= maxPending {
		r.close(r.pending[0], wire.CodeRegisterTimeout)
	}
	c := &conn{ID: id, Pass: pass, Deadline: now.Add(registerTimeout)}
	r.pending = append(r.pending, c)
	r.wakeAfter(c.Deadline)
	if c.private() {
		r.planCheck(now)
	}
	if c.guest() {
		r.wakeAt(pass.Expires)
	}
	for _, data := range early {
		c.Early = append(c.Early, sha256.Sum256(data))
		r.receive(c, data, now)
		if r.conn(id) == nil {
			return
		}
	}
}

// takeEarly reports whether data is the copy of an early frame, once for each.
func (c *conn) takeEarly(data []byte) bool {
	if len(c.Early) == 0 {
		return false
	}
	i := slices.Index(c.Early, sha256.Sum256(data))
	if i >= 0 {
		c.Early = slices.Delete(c.Early, i, i+1)
	}
	return i >= 0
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
