package reducer

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/internal/wire"
)

const savedVersion = 1

// saved is a Room between two steps.
type saved struct {
	Version                int
	Scope                  wire.Scope
	PeerTimeoutNanos       int64
	Conns                  []conn // The roster, then the pending sockets.
	Proofs, Signals        []wire.NonceEntry
	NextPing, Wake         time.Time
	NextCheck, HostedUntil time.Time `json:",omitzero"`
}

// Save returns the room's whole state, for a host that keeps sockets open
// while it unloads the program. It holds no SDP and no token, but does hold the
// invites behind short codes.
func (r *Room) Save() ([]byte, error) {
	state := saved{
		Version:          savedVersion,
		Scope:            r.scope,
		PeerTimeoutNanos: r.peerTimeout.Nanoseconds(),
		Proofs:           r.proofs.Entries(),
		Signals:          r.signals.Entries(),
		NextPing:         r.nextPing,
		Wake:             r.wake,
		NextCheck:        r.nextCheck,
		HostedUntil:      r.hostedUntil,
	}
	for _, c := range r.conns() {
		state.Conns = append(state.Conns, *c)
	}
	return json.Marshal(state)
}

// Restore returns a room that behaves exactly as the saved one would have.
func Restore(data []byte) (*Room, error) {
	var state saved
	if err := json.Unmarshal(data, &state); err != nil {
		return nil, fmt.Errorf("restore room: %w", err)
	}
	if state.Version != savedVersion {
		return nil, fmt.Errorf("restore room: saved as version %d, want %d", state.Version, savedVersion)
	}
	r := New(state.Scope, time.Duration(state.PeerTimeoutNanos))
	r.nextPing, r.wake = state.NextPing, state.Wake
	r.nextCheck, r.hostedUntil = state.NextCheck, state.HostedUntil
	if err := errors.Join(r.restoreConns(state.Conns), restoreNonces(r.proofs, state.Proofs), restoreNonces(r.signals, state.Signals)); err != nil {
		return nil, fmt.Errorf("restore room: %w", err)
	}
	return r, nil
}

func (r *Room) restoreConns(conns []conn) error {
	for _, c := range conns {
		if !c.registered() {
			r.pending = append(r.pending, &c)
			continue
		}
		if _, err := c.Peer.PublicKey(); err != nil {
			return err
		}
		r.members = append(r.members, &c)
	}
	if len(r.members) > wire.MaxPeers || len(r.pending) > maxPending {
		return errors.New("too many sockets")
	}
	return nil
}

func restoreNonces(table *wire.NonceTable, entries []wire.NonceEntry) error {
	for _, entry := range entries {
		if err := table.Add(entry.Signer, entry.Nonce, time.UnixMilli(entry.Added)); err != nil {
			return err
		}
	}
	return nil
}
