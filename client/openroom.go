package client

import (
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/link"
)

// offerTo invites a peer that has appeared in an open room.
func (k *core) offerTo(s origin, instance uint64) {
	if p := k.reserve(s, instance); p != nil {
		k.begin(p, s.via, k.welcome(p), nil)
	}
}

// onJoinerAnswer takes the answer to an open room's offer.
func (k *core) onJoinerAnswer(p *peer, s origin, answer link.Description) {
	if p.instance = 0; answer.Hello != nil {
		p.instance = answer.Hello.Instance
	}
	if refusal := k.mismatch(answer); refusal != "" {
		k.refuse(s, p.instance, refusal)
		k.lose(p, Closed, nil)
		return
	}
	p.resend = backoff{}
	k.approve(p, s, answer, func(answer link.Description) {
		p.deadline = k.now.Add(connectTimeout)
		k.accept(p, answer)
	})
}

// onKnock answers a roomlink joiner of an open room. A server tells the host
// nothing when a crashed player registers again, so the knock is what does.
func (k *core) onKnock(s origin, instance uint64) {
	p := k.peers[s.from]
	switch {
	case !k.state.Hosting() || !k.open() || k.spent.Contains(instance):
	case p == nil:
		k.offerTo(s, instance)
	case p.arriving() && p.link.Awaiting() && p.held == nil:
		if p.instance = instance; k.now.Sub(p.describedAt) >= repeatAfter {
			k.sendDescription(p, s.via)
		}
	case p.instance != instance:
		k.offerTo(s, instance)
	}
}

// onOpenListing offers to those who have appeared in an open room, and frees
// the seats of those who went without answering.
func (k *core) onOpenListing(via session.Transport, before, roster []PeerID) {
	if !k.isReady {
		if len(roster) == 0 || roster[0] != k.self {
			return
		}
		k.becomeReady()
		before = nil
	}
	for _, id := range before {
		if p := k.peers[id]; p != nil && p.arriving() && p.link.Awaiting() && !k.listed(id) {
			k.lose(p, Closed, nil)
		}
	}
	for _, id := range roster {
		_, absentee := k.state.Roster.Absentee(id)
		switch p := k.peers[id]; {
		case id == k.self || slices.Contains(before, id):
		case p != nil:
			p.relisted = true
		case !absentee && !k.state.Roster.Has(id) && !k.dismissed.Contains(id): // Those knock if they want in.
			k.offerTo(origin{from: id, via: via}, 0)
		}
	}
}

// offerAgain gives a plain peer a new link if it is still waiting for one. It
// cannot knock.
func (k *core) offerAgain(p *peer, cause Cause) {
	plain := p.linked() && p.link.Plain()
	if plain && k.listed(p.id) && (p.relisted || cause == Lost) {
		k.offerTo(origin{from: p.id}, 0)
	}
}

// reofferTimeout is how long after a change of this player's server a plain host
// may close its link to replace it, and how long its new offer may then take.
const reofferTimeout = 5 * time.Second

// mayOfferAgain reports whether a host may have ended its link only to replace it.
// A plain host takes a member that registers again for one that has restarted.
func (k *core) mayOfferAgain(host *peer, cause Cause) bool {
	return cause == Closed && host.linked() && host.link.Plain() && k.now.Sub(k.serverChangedAt) < reofferTimeout
}

// onHostOffer takes an open room's offer. A host that has lost this member
// offers again, and the new link replaces the old.
func (k *core) onHostOffer(s origin, offer link.Description) {
	if k.joining == nil && s.from == k.state.Following {
		k.keepRetreat()
		k.joining = &joining{host: s.from}
	}
	if !k.mayHost(s.from, greetingIn(offer).Chain) {
		return
	}
	if refusal := k.mismatch(offer); refusal != "" {
		k.leave(refusalError(refusal, k.client.config.GameVersion, offer.Hello.Game), 0)
		return
	}
	p := k.addPeer(k.newPeer(s.from, invite.Code{}))
	k.foundHost(p, s, offer)
	k.begin(p, s.via, greeting{}, &offer)
}
