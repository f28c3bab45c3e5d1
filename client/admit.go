package client

import (
	"context"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

// approvalTimeout is how long the game may think about a joiner, or a guest's wish.
const approvalTimeout = 30 * time.Second

// excuseAfter is when a joiner is told that the game is still thinking.
const excuseAfter = time.Second

func (k *core) refuse(s signal, instance uint64, reason membership.Refusal) {
	k.log.Debug("joiner refused", "peer", s.from, "reason", reason)
	if instance != 0 { // A plain peer would not understand.
		refusal := refusalNote{Reason: reason, Instance: instance, Game: k.client.config.GameVersion, Chain: k.chain}
		_ = k.send(s.from, s.via, s.code, note{Refusal: &refusal}.message())
	}
}

// reserve holds a seat for a joiner and returns its peer, which has no link
// yet, or else refuses it.
func (k *core) reserve(s signal, instance uint64) *peer {
	old := k.peers[s.from]
	if old != nil && old.source == nil {
		k.forget(old)
	}
	joiner := membership.Member{ID: s.from, Instance: instance}
	member, refusal := k.state.Reserve(joiner, s.code)
	for _, p := range k.peers {
		if refusal == membership.Full && p.withdrawn && p.source == nil {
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

func (k *core) welcome(p *peer) greeting {
	self, _ := k.state.Roster.Member(k.self)
	return greeting{
		Admits: true, Seat: p.member.Seat, HostSeat: self.Seat, RoomMetadata: k.state.Roster.Metadata, Chain: k.chain,
		Guest: p.member.Guest, Closed: p.member.Closed,
	}
}

// onJoinerOffer takes an offer that was sealed with one of the room's codes.
func (k *core) onJoinerOffer(s signal, offer link.Description) {
	if !k.state.Hosting() || offer.Hello.Instance == 0 {
		return
	}
	if refusal := k.mismatch(offer); refusal != "" {
		k.refuse(s, offer.Hello.Instance, refusal)
	} else if p := k.reserve(s, offer.Hello.Instance); p != nil {
		k.approve(p, s, offer, func(offer link.Description) { k.begin(p, s.via, k.welcome(p), &offer) })
	}
}

// offerTo invites a peer that has appeared in an open room.
func (k *core) offerTo(s signal, instance uint64) {
	if p := k.reserve(s, instance); p != nil {
		k.begin(p, s.via, k.welcome(p), nil)
	}
}

// onJoinerAnswer takes the answer to an open room's offer.
func (k *core) onJoinerAnswer(p *peer, s signal, answer link.Description) {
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

// approve asks the game about p, holding its description, and goes on if it agrees.
func (k *core) approve(p *peer, s signal, description link.Description, proceed func(link.Description)) {
	member := &p.member
	member.Instance, member.Metadata = p.instance, greetingIn(description).Metadata
	member.Plain = description.Hello == nil
	member.Browser = !member.Plain && !description.Hello.Steers
	ask := k.client.config.Approve
	if ask == nil {
		proceed(description)
		return
	}
	p.held, p.deadline = &description, k.now.Add(approvalTimeout+time.Second)
	p.excuseAt = k.now.Add(excuseAfter)
	joiner := publicMember(*member)
	k.consult(p, func(ctx context.Context) bool { return ask(ctx, k.room.ID(), joiner) }, func(approved bool) {
		held := p.held
		switch p.held = nil; {
		case k.peers[p.id] != p:
		case approved:
			proceed(*held)
		default:
			k.refuse(s, p.instance, membership.Declined)
			k.lose(p, Closed, nil)
		}
	})
}

// consult puts a question about p to the game, and has the answer taken on the
// room's goroutine. It is no if time runs out, or p goes, first.
func (k *core) consult(p *peer, question func(context.Context) bool, take func(yes bool)) {
	if p.present == nil {
		p.present, p.gone = context.WithCancel(k.room.dismissed)
	}
	ctx, cancel := context.WithTimeout(p.present, approvalTimeout)
	answer := make(chan bool, 1)
	k.workers.Go(func() { answer <- question(ctx) && ctx.Err() == nil })
	k.workers.Go(func() {
		defer cancel()
		yes := false
		select {
		case yes = <-answer:
		case <-ctx.Done():
		}
		k.post(func() { take(yes) })
	})
}

// onKnock answers a roomlink joiner of an open room. A server tells the host
// nothing when a crashed player registers again, so the knock is what does.
func (k *core) onKnock(s signal, instance uint64) {
	p := k.peers[s.from]
	switch {
	case !k.state.Hosting() || !k.open() || k.spent.Contains(instance):
	case p == nil:
		k.offerTo(s, instance)
	case p.joiner && p.source == nil && p.link.Awaiting() && p.held == nil:
		if p.instance = instance; k.now.Sub(p.describedAt) >= repeatAfter {
			k.describe(p, s.via)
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
		if p := k.peers[id]; p != nil && p.joiner && p.source == nil && p.link.Awaiting() && !k.listed(id) {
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
			k.offerTo(signal{from: id, via: via}, 0)
		}
	}
}

// offerAgain gives a plain peer a new link if it is still waiting for one. It
// cannot knock.
func (k *core) offerAgain(p *peer, cause Cause) {
	plain := p.source != nil && p.link.Plain()
	if plain && k.listed(p.id) && (p.relisted || cause == Lost) {
		k.offerTo(signal{from: p.id}, 0)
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
	case unconfirmed && p.source == nil:
		k.retryPair(p, cause)
		return
	default:
		k.state.Drop(p.id, cause != Left)
	}
	k.rosterChanged()
}
