package membership

import (
	"slices"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/wire"
)

// Refusal is why a joiner is turned away, or a member put out. It goes on the wire as it is.
type Refusal string

// The refusals.
const (
	Full        Refusal = "full"
	Locked      Refusal = "locked"
	Removed     Refusal = "removed"
	CodeRetired Refusal = "invite-replaced"
	CodeExpired Refusal = "code-expired"
	Dismissed   Refusal = "dismissed"
	Declined    Refusal = "declined"
	GameVersion Refusal = "game-version"
	Channels    Refusal = "channels"
	MatchRoster Refusal = "match-roster"
	// Leaving says that the host is on its way out. Its successor may admit the joiner.
	Leaving Refusal = "leaving"
	// Undecided is no refusal yet: the host is waiting for its game.
	Undecided Refusal = "undecided"
)

// State is one peer's view of a room.
type State struct {
	Self identity.PeerID
	// Roster is this peer's own while it hosts, else its host's latest.
	Roster Roster
	// Following is the host, or the member who should take over from a lost one.
	Following identity.PeerID

	reserved []Member          // admitted, but not linked yet
	skipped  []identity.PeerID // the lost host, and successors who were lost too
}

// Found returns the state of a new room's host.
func Found(host Member, rules Rules, metadata []byte, codes []Access) State {
	return State{Self: host.ID, Following: host.ID, Roster: Roster{
		Host: host.ID, Members: []Member{host}, Arrivals: 1, Rules: rules, Metadata: metadata, Codes: codes,
	}}
}

// Hosting reports whether this peer is the host.
func (s *State) Hosting() bool { return s.Following == s.Self }

// Reserve holds a seat for joiner, who came with code, until Seat or Release.
// A member who comes again, as after a crash, gets its own seat back. Reserved
// seats count as taken, so simultaneous joins cannot overfill the room.
func (s *State) Reserve(joiner Member, code invite.Code) (Member, Refusal) {
	s.Release(joiner.ID)
	r := s.Roster
	if refusal := r.Bars(joiner.ID, code); refusal != "" {
		return Member{}, refusal
	}
	current, _ := r.Member(joiner.ID)
	access, _ := r.Access(code.ID)
	others := without(slices.Concat(r.Members, s.reserved), func(m Member) bool { return m.ID == joiner.ID })
	joiner.Code, joiner.Guest, joiner.Seat = 0, access.Guest, max(current.Seat, 0)
	if len(r.Codes) > 0 && code.ID != r.Codes[0].Code.ID {
		joiner.Code = code.ID
	}
	for slices.ContainsFunc(others, func(m Member) bool { return m.Seat == joiner.Seat }) {
		joiner.Seat++
	}
	if access.Spectator {
		joiner.Seat = NoSeat
	}
	if joiner.Seat >= r.Rules.Seats || len(others) >= wire.MaxPeers {
		return Member{}, Full
	}
	s.reserved = append(s.reserved, joiner)
	return joiner, ""
}

// Bars says why the holder of code may not come in, seats apart.
func (r Roster) Bars(id identity.PeerID, code invite.Code) Refusal {
	member, returning := r.Member(id)
	_, vanished := r.Absentee(id)
	access, current := r.Access(code.ID)
	switch retired := slices.IndexFunc(r.Retired, func(old Retired) bool { return old.Code == code }); {
	case slices.Contains(r.Removed, id):
		return Removed
	case vanished || returning && !member.Guest:
		// A full member's key is known, so a lock or a new code is not meant for it.
	case retired >= 0:
		return r.Retired[retired].Why
	case len(r.Codes) > 0 && (!current || access.Code != code):
		return CodeRetired
	case r.Locked && !returning:
		return Locked
	}
	return ""
}

// Release frees a reserved seat.
func (s *State) Release(id identity.PeerID) {
	s.reserved = without(s.reserved, func(m Member) bool { return m.ID == id })
}

// Seat makes a member of a joiner whose seat is reserved.
func (s *State) Seat(joiner Member) {
	s.Release(joiner.ID)
	s.Drop(joiner.ID, false)
	r := &s.Roster
	joiner.Order, r.Arrivals = r.Arrivals, r.Arrivals+1
	r.Members = with(r.Members, joiner, wire.MaxPeers)
}

// Drop takes a member off the roster. One who vanished is remembered.
func (s *State) Drop(id identity.PeerID, vanished bool) {
	r := &s.Roster
	member, ok := r.Member(id)
	r.Members = without(r.Members, func(m Member) bool { return m.ID == id })
	if ok || !vanished {
		r.Lost = without(r.Lost, func(a Absentee) bool { return a.ID == id })
	}
	if ok && vanished && member.mayHost() {
		r.Lost = with(r.Lost, Absentee{ID: id, Order: member.Order}, maxLost)
	}
}

// Ban drops a peer and refuses its key from now on.
func (s *State) Ban(id identity.PeerID) {
	s.Release(id)
	s.Drop(id, false)
	s.Roster.Removed = with(s.Roster.Removed, id, maxRemoved)
}

// Update changes a member's entry.
func (s *State) Update(id identity.PeerID, change func(*Member)) {
	s.Roster.Members = slices.Clone(s.Roster.Members)
	for i := range s.Roster.Members {
		if member := &s.Roster.Members[i]; member.ID == id {
			change(member)
		}
	}
}

// SetMetadata changes a member's metadata.
func (s *State) SetMetadata(id identity.PeerID, metadata []byte) {
	s.Update(id, func(m *Member) { m.Metadata = metadata })
}

// Pairing says whether this peer should have a link with member, and if so
// whether it makes the offer. The later arrival offers, except that in a star
// everyone offers to the host, as a guest always does.
func (s *State) Pairing(member Member) (linked, offers bool) {
	self, _ := s.Roster.Member(s.Self)
	switch {
	case member.ID == s.Self || member.Plain:
		return false, false
	case member.Guest:
		return s.Hosting(), false
	case s.Roster.Rules.Star || self.Guest:
		return s.Hosting() || member.ID == s.Following, !s.Hosting()
	}
	return !slices.Contains(s.skipped, member.ID), self.Order > member.Order
}
