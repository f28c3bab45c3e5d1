package reducer

import (
	"slices"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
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
