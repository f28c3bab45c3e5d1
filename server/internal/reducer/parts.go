package reducer

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
)

// This file is for a host that writes after every step, and so cannot afford
// Save. It keeps a room in three parts: the seats, which seldom change, each
// socket's traffic, and the nonces, which only come and expire.

// Traffic is the part of a socket's state that its frames change.
type Traffic struct {
	Frames Window
	Early  [][sha256.Size]byte
}

// SaveSeats is Save without nonces, traffic, codes or heartbeats.
func (r *Room) SaveSeats() ([]byte, error) {
	seats := func(conns []*conn) (bare []*conn) {
		for _, c := range conns {
			bare = append(bare, &conn{ID: c.ID, Peer: c.Peer, Deadline: c.Deadline, Pass: c.Pass})
		}
		return bare
	}
	room, none := *r, wire.NewNonceTable(0)
	room.members, room.pending, room.proofs, room.signals = seats(r.members), seats(r.pending), none, none
	return room.Save()
}

// Nonces returns the room's own tables, to be read or refilled between steps.
func (r *Room) Nonces() (proofs, signals *wire.NonceTable) { return r.proofs, r.signals }

// Conns returns the sockets that the room holds.
func (r *Room) Conns() (ids []ConnID) {
	for _, c := range r.conns() {
		ids = append(ids, c.ID)
	}
	return ids
}

// Traffic returns a socket's traffic, if the room holds that socket.
func (r *Room) Traffic(id ConnID) (_ Traffic, held bool) {
	if c := r.conn(id); c != nil {
		return Traffic{c.Frames, slices.Clone(c.Early)}, true
	}
	return Traffic{}, false
}

// Reattach gives the sockets of a restored room their traffic back. A socket
// that is not among them has gone, and keeps its seat until lastChance at most.
func (r *Room) Reattach(sockets map[ConnID]Traffic, lastChance time.Time) {
	for _, c := range r.conns() {
		if traffic, open := sockets[c.ID]; open {
			c.Frames, c.Early = traffic.Frames, traffic.Early
		} else if lastChance.Before(c.Deadline) {
			c.Deadline = lastChance
			r.wakeAfter(lastChance)
		}
	}
}

// ForgetCodes drops what members have listed, for a host that redeems no codes.
func (r *Room) ForgetCodes() {
	for _, c := range r.members {
		c.Codes = nil
	}
}
