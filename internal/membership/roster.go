// Package membership decides who is in a room, who may be, and who hosts. It
// is pure: it does no I/O and reads no clock.
package membership

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	// MaxMetadata bounds the game's description of a player or a room.
	MaxMetadata = 1024
	// The oldest entries make way beyond these.
	maxRemoved = 256
	maxLost    = wire.MaxPeers
	maxRetired = MaxCodes
)

// Member is one player.
type Member struct {
	_  struct{} `cbor:",toarray"`
	ID identity.PeerID
	// Seat is the lowest that was free when the member came, and stays.
	Seat int
	// Order counts arrivals, and decides seniority.
	Order uint64
	// Instance tells one stay from the next of the same key.
	Instance uint64
	// Code is the id of the minted code that admitted the member, or else zero.
	Code     uint32
	Metadata []byte
	// A Plain member links to the host alone, and never hosts.
	Plain bool
	// A Browser hosts only if no native member can.
	Browser bool
	// A Guest links to the host alone, and never hosts.
	Guest bool
	// Closed holds, as bits, the channels on which a guest may not send.
	Closed uint16
}

func (m Member) mayHost() bool { return !m.Plain && !m.Guest }

// Absentee is a member who vanished without leaving. It may be hosting the
// other side of a partition.
type Absentee struct {
	_     struct{} `cbor:",toarray"`
	ID    identity.PeerID
	Order uint64
}

// Rules are what the first host chose for the room.
type Rules struct {
	Seats int  `cbor:"1,keyasint"`
	Star  bool `cbor:"2,keyasint,omitempty"`
	// Approval says that each joiner needs the game's consent.
	Approval bool   `cbor:"3,keyasint,omitempty"`
	Listed   bool   `cbor:"4,keyasint,omitempty"`
	Track    string `cbor:"5,keyasint,omitempty"`
}

// Roster is everything about a room that its host decides. Members hold a copy,
// so any of them can take over. Its slices are replaced and never changed, so a
// copy of the struct is a snapshot.
type Roster struct {
	Host identity.PeerID `cbor:"1,keyasint"`
	// Members are in order of arrival, the host included.
	Members  []Member          `cbor:"2,keyasint"`
	Arrivals uint64            `cbor:"3,keyasint"`
	Rules    Rules             `cbor:"4,keyasint"`
	Locked   bool              `cbor:"5,keyasint,omitempty"`
	Metadata []byte            `cbor:"6,keyasint,omitempty"`
	Codes    []Access          `cbor:"7,keyasint,omitempty"`
	Retired  []Retired         `cbor:"8,keyasint,omitempty"`
	Removed  []identity.PeerID `cbor:"9,keyasint,omitempty"`
	Lost     []Absentee        `cbor:"10,keyasint,omitempty"`
	Policy   Permissions       `cbor:"11,keyasint,omitempty"`
}

// Provisional reports whether r is a joiner's stand-in for the host's first roster.
func (r Roster) Provisional() bool { return r.Rules.Seats == 0 }

// Member returns the member with this id.
func (r Roster) Member(id identity.PeerID) (Member, bool) {
	i := slices.IndexFunc(r.Members, func(m Member) bool { return m.ID == id })
	if i < 0 {
		return Member{}, false
	}
	return r.Members[i], true
}

// Has reports whether id is a member.
func (r Roster) Has(id identity.PeerID) bool {
	_, ok := r.Member(id)
	return ok
}

// Absentee returns the record of a member who vanished.
func (r Roster) Absentee(id identity.PeerID) (Absentee, bool) {
	i := slices.IndexFunc(r.Lost, func(a Absentee) bool { return a.ID == id })
	if i < 0 {
		return Absentee{}, false
	}
	return r.Lost[i], true
}

// Successor returns who is first in line to take over from the host, if anyone is.
func (r Roster) Successor() identity.PeerID {
	if line := r.successors(); len(line) > 0 {
		return line[0].ID
	}
	return ""
}

// successors lists who takes over from the host, in turn.
func (r Roster) successors() []Member {
	browser := func(m Member) int {
		if m.Browser {
			return 1
		}
		return 0
	}
	able := slices.DeleteFunc(slices.Clone(r.Members), func(m Member) bool { return !m.mayHost() || m.ID == r.Host })
	slices.SortStableFunc(able, func(a, b Member) int { return cmp.Compare(browser(a), browser(b)) })
	return able
}

// validate checks a roster that came from the network.
func (r Roster) validate() error {
	switch {
	case r.Rules.Seats < 1, r.Rules.Seats > wire.MaxPeers, len(r.Members) > wire.MaxPeers, r.Arrivals > math.MaxInt64,
		len(r.Metadata) > MaxMetadata, len(r.Removed) > maxRemoved, len(r.Lost) > maxLost:
		return errors.New("roster is over a limit")
	case !r.Has(r.Host):
		return errors.New("roster lacks its host")
	}
	for i, member := range r.Members {
		clash := slices.ContainsFunc(r.Members[:i], func(m Member) bool {
			return m.ID == member.ID || m.Seat == member.Seat && m.Seat != NoSeat || m.Order >= member.Order
		})
		if clash || member.Order >= r.Arrivals || member.Seat < NoSeat || member.Seat >= r.Rules.Seats || len(member.Metadata) > MaxMetadata {
			return errors.New("roster has a malformed member")
		}
	}
	return r.validateAccess()
}

// with returns list with item at its end, keeping the last limit entries.
func with[T any](list []T, item T, limit int) []T {
	return append(slices.Clone(list[max(0, len(list)-limit+1):]), item)
}

// without returns a copy of list that lacks what matches.
func without[T any](list []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), matches)
}
