package client

import (
	"math"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/membership"
)

// view is an immutable picture of a room, for the methods that must not wait
// for its goroutine. It is published before the event that tells of a change.
type view struct {
	roster    membership.Roster
	following PeerID
	linked    []linkedPeer // by seat
	byID      map[PeerID]linkedPeer
	invite    invite.Invite
	dialer    *dialer.Dialer
	found     bool
	undecided bool
	guest     bool
	barred    uint16        // the channels on which this player may not send, as bits
	clock     time.Duration // the host's wall clock, less this machine's
	startsAt  time.Time
	closed    error
}

type linkedPeer struct {
	*source
	member      membership.Member
	interrupted bool
	clockOffset time.Duration
}

// publish makes the room's state visible to the game.
func (k *core) publish() {
	v := &view{
		roster: k.state.Roster, following: k.state.Following, byID: make(map[PeerID]linkedPeer, len(k.peers)),
		invite: k.currentInvite(), dialer: k.dialer, found: k.joining == nil || k.joining.found, clock: k.hostClock,
	}
	v.undecided = k.joining != nil && k.joining.undecided
	self, _ := v.roster.Member(k.self)
	v.guest, v.barred = self.Guest, self.Closed
	if k.leaving != nil {
		v.closed = closedError{k.leaving.cause}
	}
	if k.match != nil {
		v.startsAt = k.match.startsAt
	}
	for _, p := range k.peers {
		if p.linked() {
			if p.member.Guest {
				p.source.barred.Store(uint32(barredFor(v.roster, p.id)))
			}
			linked := linkedPeer{p.source, p.member, !p.interruptedAt.IsZero(), p.clock.offset}
			v.linked, v.byID[p.id] = append(v.linked, linked), linked
		}
	}
	slices.SortFunc(v.linked, func(a, b linkedPeer) int { return a.member.Seat - b.member.Seat })
	k.room.view.Store(v)
}

// barredFor returns the channels on which a guest may not send: all, if it is no member.
func barredFor(roster membership.Roster, guest PeerID) uint16 {
	if member, ok := roster.Member(guest); ok {
		return member.Closed
	}
	return math.MaxUint16
}
