package client

import (
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

func (k *core) refuse(s origin, instance uint64, reason membership.Refusal) {
	k.log.Debug("joiner refused", "peer", s.from, "reason", reason)
	if instance != 0 { // A plain peer would not understand.
		refusal := refusalNote{Reason: reason, Instance: instance, Game: k.client.config.GameVersion, Chain: k.chain}
		if reason == membership.Leaving {
			refusal.Successor = k.state.Roster.Successor()
		}
		_ = k.send(s.from, s.via, s.code, note{Refusal: &refusal}.message())
	}
}

// reserve holds a seat for a joiner and returns its peer, which has no link
// yet, or else refuses it.
func (k *core) reserve(s origin, instance uint64) *peer {
	old := k.peers[s.from]
	if old != nil && !old.linked() {
		k.forget(old)
	}
	joiner := membership.Member{ID: s.from, Instance: instance}
	member, refusal := k.state.Reserve(joiner, s.code)
	for _, p := range k.peers {
		if refusal == membership.Full && p.withdrawn && !p.linked() {
			k.lose(p, Closed, nil)
			member, refusal = k.state.Reserve(joiner, s.code)
		}
	}
	switch {
	case refusal != "":
	case k.room.inbox.congested():
		refusal = membership.Full
	case k.state.Roster.Rules.Approval && k.client.config.Approve == nil && !k.state.Roster.Has(s.from):
		refusal = membership.Locked // This successor cannot ask what the first host would have.
	}
	if refusal != "" {
		k.state.Release(s.from)
		k.refuse(s, instance, refusal)
		if k.peers[s.from] == nil && k.state.Roster.Has(s.from) {
			k.state.Drop(s.from, false)
			k.rosterChanged()
		}
		return nil
	}
	if old != nil {
		old.joiner = false // The reservation is no longer its to release.
		if old.instance != instance && old.instance != 0 {
			k.spent.Add(old.instance, struct{}{})
		}
	}
	p := k.addPeer(k.newPeer(s.from, s.code))
	member.Closed = k.closedFor(member)
	p.joiner, p.instance, p.member = true, instance, member
	return p
}

// closedFor returns the channels that a joiner may not send on without asking.
func (k *core) closedFor(joiner membership.Member) uint16 {
	return k.channelsOf(func(c membership.Capability) bool { return k.state.Roster.Permission(joiner, c) != membership.Allow })
}

// onJoinerOffer takes an offer that was sealed with one of the room's codes.
func (k *core) onJoinerOffer(s origin, offer link.Description) {
	if !k.state.Hosting() || offer.Hello.Instance == 0 {
		return
	}
	if refusal := k.mismatch(offer); refusal != "" {
		k.refuse(s, offer.Hello.Instance, refusal)
	} else if p := k.reserve(s, offer.Hello.Instance); p != nil {
		k.approve(p, s, offer, func(offer link.Description) { k.begin(p, s.via, k.welcome(p), &offer) })
	}
}

// seat makes a member of a joiner whose link has opened.
func (k *core) seat(p *peer) {
	p.member.Closed = k.closedFor(p.member) // The policy may have changed meanwhile.
	k.state.Seat(p.member)
	k.dismissed.Remove(p.id)
	k.guestCodes.Remove(p.id)
	delete(k.unconfirmed, p.id)
	k.rosterChanged()
}

// dropMember takes the player of an ended link off the roster.
func (k *core) dropMember(p *peer, cause Cause) {
	_, unconfirmed := k.unconfirmed[p.id]
	switch {
	case cause == Misbehaved:
		k.state.Ban(p.id)
	case !k.state.Roster.Has(p.id):
		return
	case unconfirmed && !p.linked():
		k.retryPair(p, cause)
		return
	default:
		k.state.Drop(p.id, cause != Left)
	}
	k.rosterChanged()
}
