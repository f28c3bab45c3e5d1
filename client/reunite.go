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
		for _, absentee := range k.state.Roster.Lost {
			if k.peers[absentee.ID] == nil && k.listed(absentee.ID) {
				k.claim(absentee.ID, nil, false)
			}
		}
	}
}

// claim tells a vanished member, who may be hosting too, that this player hosts.
func (k *core) claim(rival PeerID, via session.Transport, reply bool) {
	if _, vanished := k.state.Roster.Absentee(rival); k.state.Hosting() && (vanished || reply) {
		claim := claimNote{Alone: vanished && len(k.state.Roster.Members) == 1, Reply: reply}
		_ = k.send(rival, via, k.currentTicket().Code, note{Claim: &claim}.message())
	}
}

func (k *core) onClaim(s signal, claim claimNote) {
	yields := k.state.Yields(s.from, claim.Alone)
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
