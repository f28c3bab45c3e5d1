package client

import (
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
		return
	}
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
					k.claim(id, via, false)
				}
			}
		}
	}
}

// claim tells a vanished member, who may be hosting too, that this player hosts.
// A host who has lost everyone also calls strangers, in case one has taken over.
func (k *core) claim(rival PeerID, via session.Transport, reply bool) {
	roster := k.state.Roster
	_, vanished := roster.Absentee(rival)
	if alone := len(roster.Members) == 1; k.state.Hosting() && (vanished || reply || alone && len(roster.Lost) > 0) {
		claim := claimNote{Alone: vanished && alone, Reply: reply, Chain: k.chain}
		_ = k.send(rival, via, k.currentTicket().Code, note{Claim: &claim}.message())
	}
}

func (k *core) onClaim(s signal, claim claimNote) {
	yields := k.state.Yields(s.from, claim.Alone) || !claim.Alone && k.state.YieldsToStranger(k.ticket.Room, s.from, claim.Chain)
	if yields && k.peers[s.from] == nil {
		k.scout(s, nil)
	} else if !yields && !claim.Reply {
		k.claim(s.from, s.via, true)
	}
}

// scout offers or answers a link that only shows whether a rival is in reach.
func (k *core) scout(s signal, offer *link.Description) {
	scouts := 0
	for _, p := range k.peers {
		if p.scouting {
			scouts++
		}
	}
	own := k.peers[s.from]
	crossed := own != nil && own.scouting && own.link.Offerer() && k.self < s.from
	access, _ := k.state.Roster.Access(s.code.ID)
	if k.state.Hosting() && !k.state.Roster.Has(s.from) && !access.Guest && scouts < maxScouts && !crossed {
		p := k.addPeer(k.newPeer(s.from, s.code))
		p.scouting = true
		k.begin(p, s.via, greeting{Scout: true}, offer)
	}
}

func (k *core) onScoutOpen(p *peer) {
	if p.link.Start(nil); p.link.Offerer() {
		k.moveTo(p.id)
	}
}

// moveTo leaves this side of a healed partition, and joins the other side's
// host as a newcomer. The game keeps its Room.
func (k *core) moveTo(host PeerID) {
	k.log.Debug("moving to the host that prevailed", "host", host)
	var code invite.Code
	if !k.open() {
		code = k.currentTicket().Code
	}
	for _, p := range k.peers {
		if k.state.Hosting() {
			k.dismissPeer(p, frame{Move: host}, Replaced)
		} else {
			k.part(p, Replaced, nil)
		}
	}
	clear(k.pairs)
	k.keepRetreat()
	k.state, k.instance = membership.State{Self: k.self, Following: host}, rand.Uint64()
	k.hosting, k.succession = hosting{}, succession{retreat: k.retreat}
	k.ticket.Code = code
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
	// A roster without seats is a stand-in, made from a greeting.
	if self, _ := k.state.Roster.Member(k.self); k.state.Roster.Rules.Seats > 0 && !self.Guest {
		k.retreat = &retreat{k.state.Roster, k.chain}
	}
}

// hostAlone keeps the room open for a player whose move has failed. It goes on
// looking for the others, as any side of a partition does.
func (k *core) hostAlone() {
	former := k.retreat
	k.stopJoining()
	k.state, k.chain, k.retreat = membership.Alone(k.self, k.instance, former.roster), former.chain, nil
	k.dialer.Follow(k.self)
	k.takeOver()
}
