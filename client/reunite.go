package client

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

// After a partition each side has a host. The two exchange claims, the one that
// yields scouts a path to the other, and only then does its side move over.

const (
	// claimInterval paces a host's calls to vanished members who are on its server.
	claimInterval = 3 * time.Second
	// regroupInterval paces a host's return to the first server, where rivals meet.
	regroupInterval = 15 * time.Second
	// rejoinTimeout bounds the move to the host that prevailed.
	rejoinTimeout = 30 * time.Second
	// absenceLimit is how long a vanished member keeps its seniority, and its way
	// past a lock or a new invite.
	absenceLimit = 10 * time.Minute
	// maxScouts bounds the links that take no seat.
	maxScouts = 8
)

// claimNote tells a vanished member that the sender hosts the room.
type claimNote struct {
	// Alone says that the sender has nobody with it, and would yield for that.
	Alone bool `cbor:"1,keyasint,omitempty"`
	Reply bool `cbor:"2,keyasint,omitempty"`
	// Chain vouches for a sender whom the receiver has never met.
	Chain membership.Chain `cbor:"3,keyasint,omitempty"`
}

func (k *core) tickClaims(a *alarm) {
	if !k.state.Hosting() || len(k.state.Roster.Lost) == 0 {
		k.absentSince = nil
		return
	}
	k.forgetAbsentees(a)
	if k.regroupDue.IsZero() || a.due(k.regroupDue) {
		k.regroupDue = k.now.Add(regroupInterval)
		k.dialer.Regroup()
	}
	if k.claimDue.IsZero() || a.due(k.claimDue) {
		k.claimDue = k.now.Add(claimInterval)
		a.due(k.claimDue)
		for via, listed := range k.rosters {
			for _, id := range listed[:min(len(listed), MaxPlayers)] {
				if k.peers[id] == nil && id != k.self && via.Reach(id) == session.Listed {
					k.claim(id, via)
				}
			}
		}
	}
}

func (k *core) forgetAbsentees(a *alarm) {
	since := make(map[PeerID]time.Time, len(k.state.Roster.Lost))
	for _, absentee := range k.state.Roster.Lost {
		if since[absentee.ID] = cmp.Or(k.absentSince[absentee.ID], k.now); a.due(since[absentee.ID].Add(absenceLimit)) {
			k.state.Drop(absentee.ID, false)
			k.rosterChanged()
		}
	}
	k.absentSince = since
}

// claim tells a vanished member, who may be hosting too, that this player hosts.
// A host who has lost everyone also calls strangers, in case one has taken over.
func (k *core) claim(rival PeerID, via session.Transport) {
	roster := k.state.Roster
	_, vanished := roster.Absentee(rival)
	if vanished || len(roster.Members) == 1 && len(roster.Lost) > 0 {
		k.sendClaim(origin{rival, via, k.currentInvite().Code}, false)
	}
	if vanished && len(roster.Retired) > 0 {
		k.sendClaim(origin{from: rival, via: via}, false) // It may lack the new code, but knows this key.
	}
}

func (k *core) sendClaim(to origin, reply bool) {
	if _, vanished := k.state.Roster.Absentee(to.from); k.state.Hosting() {
		claim := claimNote{Alone: vanished && len(k.state.Roster.Members) == 1, Reply: reply, Chain: k.chain}
		_ = k.send(to.from, to.via, to.code, note{Claim: &claim}.message())
	}
}

// mayRival reports whether a signal's sender may be answered as another side's
// host: it could join, were it not for a lock, and not as a guest.
func (k *core) mayRival(s origin) bool {
	access, _ := k.state.Roster.Access(s.code.ID)
	why := k.state.Roster.Bars(s.from, s.code)
	return k.state.Hosting() && !k.state.Roster.Has(s.from) && !access.Guest && (why == "" || why == membership.Locked)
}

func (k *core) onClaim(s origin, claim claimNote) {
	yields := k.state.Yields(s.from, claim.Alone) || !claim.Alone && k.state.YieldsToStranger(k.invite.Room, s.from, claim.Chain)
	switch {
	case !k.mayRival(s):
	case yields && k.peers[s.from] == nil:
		k.scout(s, nil)
	case !yields && !claim.Reply:
		k.sendClaim(s, true)
	}
}

// scout offers or answers a link that only shows whether a rival is in reach.
func (k *core) scout(s origin, offer *link.Description) {
	scouts := 0
	for _, p := range k.peers {
		if p.scouting {
			scouts++
		}
	}
	own := k.peers[s.from]
	crossed := own != nil && own.scouting && own.link.Offerer() && k.self < s.from
	if k.mayRival(s) && scouts < maxScouts && !crossed {
		p := k.addPeer(k.newPeer(s.from, s.code))
		p.scouting = true
		k.begin(p, s.via, greeting{Scout: true}, offer)
	}
}

func (k *core) onScoutOpen(p *peer) {
	if p.link.Start(nil); p.link.Offerer() {
		k.moveTo(move{Host: p.id, Code: &p.code})
	}
}

// move says which host a side moves to.
type move struct {
	_    struct{} `cbor:",toarray"`
	Host PeerID
	// Code is one that both sides know. It is kept from guests, who have their own.
	Code *invite.Code
}

// moveTo leaves this side of a healed partition, or a host that left before seating
// this player, and joins another host as a newcomer. The game keeps its Room.
func (k *core) moveTo(to move) {
	host, own := to.Host, k.currentInvite().Code
	code := *cmp.Or(to.Code, &own)
	k.log.Debug("moving to the host that prevailed", "host", host)
	for _, p := range k.peers {
		switch {
		case !k.state.Hosting():
			k.part(p, Replaced, nil)
		case p.member.Guest:
			k.dismissPeer(p, frame{Move: &move{Host: host}}, Replaced)
		default:
			k.dismissPeer(p, frame{Move: &to}, Replaced)
		}
	}
	clear(k.pairs)
	k.keepRetreat()
	k.state, k.instance = membership.State{Self: k.self, Following: host}, rand.Uint64()
	k.hosting, k.succession = hosting{}, succession{retreat: k.retreat}
	k.invite.Code = own
	k.dialer.Follow(host)
	k.publish()
	if err := k.seek(host, code); err != nil {
		k.leave(err, 0)
		return
	}
	j := k.joining
	j.contacts = []contact{{from: host, host: host}}
	j.again.at, j.deadline = k.now, k.now.Add(rejoinTimeout)
}

// retreat is what a player goes back to if it cannot reach the host it moves to.
type retreat struct {
	roster membership.Roster
	chain  membership.Chain
}

func (k *core) keepRetreat() {
	if self, _ := k.state.Roster.Member(k.self); !k.state.Roster.Provisional() && !self.Guest {
		k.retreat = &retreat{k.state.Roster, k.chain}
	}
}

// hostAlone keeps the room open for a player whose move has failed. It goes on
// looking for the others, as any side of a partition does.
func (k *core) hostAlone() {
	former := k.retreat
	k.stopJoining()
	for _, p := range k.peers {
		k.part(p, Unreachable, nil)
	}
	clear(k.pairs)
	k.state, k.chain, k.retreat = membership.Alone(k.self, k.instance, former.roster), former.chain, nil
	k.dialer.Follow(k.self)
	k.takeOver()
}
