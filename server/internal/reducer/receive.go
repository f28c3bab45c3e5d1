package reducer

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

// The last quarter of the nonce table is kept for sockets that have said
// little this minute, so that a flooder who reconnects cannot silence a room.
const (
	crowdedNonces   = maxNonces * 3 / 4
	modestPerMinute = 128
)

func (r *Room) receive(c *conn, data []byte, now time.Time) {
	if !c.Frames.Allow(now, framesPerMinute) {
		return
	}
	frame, err := wire.ParseFrame(data)
	if err != nil {
		return
	}
	if !c.registered() {
		if register, ok := frame.(wire.Register); ok {
			r.register(c, register, now)
		} else {
			r.refuse(c, wire.CodeNotRegistered)
		}
		return
	}
	switch frame := frame.(type) {
	case wire.Signal:
		r.relay(c, frame, data, now)
	case wire.Register:
		r.close(c, wire.CodeRegisterRejected)
	case wire.Codes:
		r.listCodes(c, frame)
	case wire.Heartbeat:
		r.heartbeat(c, frame, now)
	case wire.Leave:
		if frame.Sender == c.Peer {
			r.close(c, wire.CodeLeft)
		}
	}
}

func (r *Room) refuse(c *conn, code wire.Code) {
	r.send(wire.Error{Code: code}, c)
	r.close(c, code)
}

func (r *Room) register(c *conn, frame wire.Register, now time.Time) {
	peer, proof := frame.PeerID, frame.Proof
	switch {
	case frame.Sender != peer:
		r.refuse(c, wire.CodeSenderMismatch)
	case proof == nil, proof.Verify(peer, string(r.scope), now) != nil, r.proofs.Add(peer, proof.Nonce, now) != nil:
		r.refuse(c, wire.CodeRegisterRejected)
	case r.Withdrawn(c.Pass):
		r.refuse(c, wire.CodeCookieInvalid)
	case len(r.members) >= wire.MaxPeers && r.seat(peer) < 0 && !r.makeWay(c):
		r.refuse(c, wire.CodeRoomFull)
	default:
		r.admit(c, peer, now)
	}
}

func (r *Room) admit(c *conn, peer identity.PeerID, now time.Time) {
	r.remove(c)
	c.Peer, c.Deadline = peer, now.Add(r.peerTimeout)
	if len(r.members) == 0 {
		r.nextPing = now.Add(r.pingInterval())
		r.wakeAt(r.nextPing)
	}
	if seat := r.seat(peer); seat >= 0 {
		old := r.members[seat]
		r.members[seat] = c // First, so that closing the old socket tells nobody.
		r.close(old, wire.CodeSuperseded)
	} else {
		r.send(wire.PeerJoined{Peer: peer}, r.members...)
		r.members = append(r.members, c)
	}
	r.sendRoster(c)
}

func (r *Room) sendRoster(c *conn) {
	roster := make([]identity.PeerID, len(r.members))
	for i, member := range r.members {
		roster[i] = member.Peer
	}
	r.send(wire.RoomState{Peers: roster}, c)
}

// relay forwards a signal's own bytes: the parser admits no extra or repeated
// key, so the target reads exactly what was verified.
func (r *Room) relay(c *conn, signal wire.Signal, data []byte, now time.Time) {
	if signal.Scope != r.scope || signal.Signer != c.Peer || r.signals.Seen(c.Peer, signal.Nonce, now) {
		return
	}
	if c.Frames.Count > modestPerMinute && r.signals.Len(now) >= crowdedNonces {
		return
	}
	if c.guest() && now.After(r.hostedUntil) || signal.Verify(now) != nil {
		return
	}
	seat := r.seat(signal.Target)
	if seat < 0 {
		r.send(wire.Error{Code: wire.CodeTargetNotFound}, c)
	} else if r.signals.Add(c.Peer, signal.Nonce, now) == nil {
		r.effects = append(r.effects, Effect{Kind: Send, Conn: r.members[seat].ID, Data: data, From: c.ID})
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
