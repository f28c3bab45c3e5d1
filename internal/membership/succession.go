package membership

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

// maxGrants is how many changes of host an invite survives.
const maxGrants = 64

// Adopt takes a roster from the peer that sent it, and reports whether it did.
// Only the peer that this one follows is obeyed, so nobody can take over from a
// host that is still reached.
func (s *State) Adopt(from identity.PeerID, roster Roster) (bool, error) {
	if err := roster.validate(); err != nil {
		return false, err
	}
	if roster.Host != from {
		return false, errors.New("roster names another host than its sender")
	}
	if from != s.Following || !roster.Has(s.Self) {
		return false, nil
	}
	s.Roster, s.skipped = roster, nil
	return true, nil
}

// Settled reports whether the followed peer has taken up hosting.
func (s *State) Settled() bool { return s.Following == s.Roster.Host }

// Skip gives up on the followed peer and follows the next in line, which in the
// end is this peer: it then hosts. Skip reports false if this peer never got a
// roster, and so has nobody to turn to.
func (s *State) Skip(vanished bool) bool {
	if !s.Roster.Has(s.Self) || s.Roster.Provisional() {
		return false
	}
	s.skipped = append(s.skipped, s.Following)
	line := without(s.Roster.successors(), func(m Member) bool { return slices.Contains(s.skipped, m.ID) })
	s.Drop(s.Following, vanished)
	if len(line) == 0 {
		return false
	}
	if s.Following = line[0].ID; s.Hosting() {
		s.Roster.Host, s.skipped = s.Self, nil
		// Plain members had their only link to the old host.
		s.Roster.Members = without(s.Roster.Members, func(m Member) bool { return m.Plain })
	}
	return true
}

// Alone returns the state of a member that has lost everyone else in roster.
func Alone(self identity.PeerID, instance uint64, roster Roster) State {
	s := State{Self: self, Following: self, Roster: roster}
	for _, member := range roster.Members {
		if member.ID != self {
			s.Drop(member.ID, true)
		}
	}
	member, _ := roster.Member(self)
	member.ID, member.Instance = self, instance
	s.Roster.Host, s.Roster.Members = self, []Member{member}
	return s
}

// Yields decides between this host and a rival that hosts the same room after
// a partition. The senior prevails, unless only the junior has anyone with it.
// Seniority comes from this peer's own records, so a rival cannot claim it.
func (s *State) Yields(rival identity.PeerID, rivalAlone bool) bool {
	absentee, known := s.Roster.Absentee(rival)
	if !known || !s.Hosting() {
		return false
	}
	self, _ := s.Roster.Member(s.Self)
	if alone := len(s.Roster.Members) == 1; alone != rivalAlone {
		return alone
	}
	return absentee.Order < self.Order
}

// YieldsToStranger reports whether this host is alone, and a rival that it never
// met shows by chain that it has succeeded a member who vanished.
func (s *State) YieldsToStranger(room wire.RoomID, rival identity.PeerID, chain Chain) bool {
	if _, known := s.Roster.Absentee(rival); known || !s.Hosting() || len(s.Roster.Members) > 1 {
		return false
	}
	for _, grant := range slices.Backward(chain) {
		if absentee, ok := s.Roster.Absentee(identity.PeerIDOf(grant.Host)); ok {
			return chain.Proves(room, absentee.ID, rival)
		}
	}
	return false
}

// Grant is a host's signed word that one member may succeed it.
type Grant struct {
	_         struct{} `cbor:",toarray"`
	Host      ed25519.PublicKey
	Signature []byte
}

// Chain leads from an earlier host to its holder: each grant is for the signer
// of the next, and the last is for the holder.
type Chain []Grant

func grantText(room wire.RoomID, successor identity.PeerID) []byte {
	return fmt.Append(nil, "roomlink succession 1 ", room, " ", successor)
}

// Extend returns the chain that host, who holds c, gives to successor.
func (c Chain) Extend(host *identity.Key, room wire.RoomID, successor identity.PeerID) Chain {
	public := host.PrivateKey().Public().(ed25519.PublicKey)
	return with(c, Grant{Host: public, Signature: host.Sign(grantText(room, successor))}, maxGrants)
}

// Proves reports whether c leads from first to holder.
func (c Chain) Proves(room wire.RoomID, first, holder identity.PeerID) bool {
	if len(c) > maxGrants {
		return false
	}
	for _, grant := range slices.Backward(c) {
		if holder == first {
			break
		}
		if len(grant.Host) != ed25519.PublicKeySize || !ed25519.Verify(grant.Host, grantText(room, holder), grant.Signature) {
			return false
		}
		holder = identity.PeerIDOf(grant.Host)
	}
	return holder == first
}
