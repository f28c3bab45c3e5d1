package client

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

// peer is one link to one player, from its first signal to its end.
type peer struct {
	id       PeerID
	link     *link.Link // nil while a sealed offer awaits approval
	changed  func()     // has onLink run
	code     invite.Code
	instance uint64            // zero for a plain peer, or one not yet heard from
	member   membership.Member // as last known
	source   *source           // set from PeerJoined on
	// deadline ends a negotiation, or the wait for a departed member's goodbye.
	deadline time.Time

	offeredAt   time.Time // set if this side offered to a member
	describedAt time.Time
	unsent      bool // the description found no route
	resend      backoff

	// joiner says that this host is admitting the peer, or did.
	joiner     bool
	held       *link.Description // until the game has approved
	excuseAt   time.Time
	withdrawn  bool // a joiner has left the server, so its seat may go to another
	relisted   bool // a plain peer has registered again, and may want a new link
	chain      membership.Chain
	followed   bool // it has turned to this host
	rosterSent uint64
	// present bounds the questions to the game about this peer. It is made on demand.
	present   context.Context
	gone      context.CancelFunc
	questions questions
	// scouting says that the peer is a rival host, and no part of the room.
	scouting bool

	interruptedAt time.Time
	repair        backoff
	restartedAt   time.Time

	frames *rate.Limiter
	clock  clockSync
}

// linked reports whether p, which may be nil, has had its PeerJoined.
func (p *peer) linked() bool { return p != nil && p.source != nil }

// arriving reports whether this host is admitting p, and has not seated it yet.
func (p *peer) arriving() bool { return p.joiner && !p.linked() }

func (k *core) newPeer(id PeerID, code invite.Code) *peer {
	p := &peer{id: id, code: code, frames: rate.NewLimiter(frameRate, frameBurst)}
	p.changed = k.poster(func() { k.onLink(p) })
	return p
}

// addPeer makes p the link to its player, in place of any other.
func (k *core) addPeer(p *peer) *peer {
	if old := k.peers[p.id]; old != nil {
		k.part(old, Replaced, nil)
	}
	k.peers[p.id] = p
	return p
}

// onLink catches up with whatever has changed on p's link.
func (k *core) onLink(p *peer) {
	if k.joining != nil && k.joining.offer == p {
		k.onOpeningChanged()
	}
	if k.peers[p.id] != p || p.link == nil {
		return
	}
	if k.leaving == nil {
		for _, candidate := range p.link.NewCandidates() {
			// An open link needs more paths only while its own is relayed or broken.
			if !p.linked() || !p.link.Steered() || !p.interruptedAt.IsZero() || p.link.Stats().Relayed {
				_ = k.send(p.id, nil, p.code, candidate)
			}
		}
	}
	state := p.link.State()
	if state.Open && p.scouting {
		k.onScoutOpen(p)
	} else if state.Open && !p.linked() {
		k.onOpen(p)
	}
	for k.peers[p.id] == p {
		encoded := p.link.Control()
		if encoded == nil {
			break
		}
		k.onFrame(p, encoded)
	}
	switch {
	case k.peers[p.id] != p:
	case state.Ended != "" && k.leaving != nil:
		k.finishLeaving(p, state)
	case state.Ended != "":
		k.lose(p, Cause(state.Ended), state.Err)
	case p.linked() && state.Interrupted == p.interruptedAt.IsZero():
		k.setInterrupted(p, state.Interrupted)
	}
}

func (k *core) onOpen(p *peer) {
	p.deadline, p.source = time.Time{}, &source{peer: p.id, link: p.link}
	delete(k.pairs, p.id)
	joined := k.joining != nil && p.id == k.state.Following
	if joined {
		k.finishJoining(p)
	} else if p.joiner {
		k.seat(p)
	} else if !p.offeredAt.IsZero() {
		k.pace.linked(processIsBusy())
	}
	if k.match != nil { // It has no host to tell of metadata.
		k.setMetadata(p.id, greetingIn(p.link.Remote()).Metadata)
	}
	k.notify(Event{Kind: PeerJoined, Peer: p.id, Data: slices.Clone(p.member.Metadata)})
	from, inbox := p.source, k.room.inbox
	p.link.Start(func(channel int, messages [][]byte) { inbox.deliver(from, channel, messages) })
	switch {
	case k.match != nil:
		k.askClock(p)
	case joined && k.isReady:
		k.notify(Event{Kind: HostChanged, Peer: p.id})
	case joined:
		k.becomeReady()
	case p.id == k.state.Following:
		k.follow(p)
	}
}

// graceEnd returns when an interrupted peer is given up, or else the zero time.
func (k *core) graceEnd(p *peer) time.Time {
	if p.interruptedAt.IsZero() {
		return time.Time{}
	}
	return p.interruptedAt.Add(k.client.config.Grace)
}

func (k *core) tickPeer(p *peer, a *alarm) {
	switch {
	case k.peers[p.id] != p || k.leaving != nil:
	case a.due(p.deadline), a.due(k.graceEnd(p)):
		k.lose(p, Lost, nil)
	case p.held != nil && a.due(p.excuseAt):
		p.excuseAt = time.Time{}
		k.refuse(origin{from: p.id, code: p.code}, p.instance, membership.Undecided)
	case a.due(p.resend.at):
		if p.resend.at = (time.Time{}); p.link.Awaiting() {
			p.link.Gather(k.relays.snapshot, false)
			k.sendDescription(p, nil)
		}
	case a.due(p.repair.at):
		k.attemptRepair(p)
	case !p.linked() && p.link != nil && p.link.LacksRelay() && a.due(k.regatherAt(p)):
		k.regather(p)
	}
}

// forget drops p's link and all that is held for it, telling nobody.
func (k *core) forget(p *peer) {
	if k.peers[p.id] == p {
		delete(k.peers, p.id)
	}
	if p.member.Guest {
		k.guestCodes.Add(p.id, p.member.Code)
	}
	if p.gone != nil {
		p.gone()
	}
	for id := range p.questions.waiting {
		p.questions.settle(id, ErrNoPeer)
	}
	if p.joiner {
		k.state.Release(p.id)
	}
	if p.link != nil {
		k.spent.Add(p.link.ID(), struct{}{})
		p.link.End(link.Closed)
		k.workers.Go(p.link.Wait)
	}
}

// part is forget, with a PeerLeft if the game knew of p.
func (k *core) part(p *peer, cause Cause, err error) {
	k.forget(p)
	if p.linked() {
		k.publish()
		k.room.inbox.depart(p.source, cause, err)
	}
}

// lose is part, with what follows for the room.
func (k *core) lose(p *peer, cause Cause, err error) {
	k.log.Debug("link ended", "peer", p.id, "cause", cause, "err", err)
	member := k.state.Roster.Has(p.id)
	switch {
	case p.scouting:
		k.forget(p)
	case k.joining != nil && p.id == k.state.Following:
		k.forget(p)
		k.joinFailed(err)
	case k.state.Hosting():
		k.dropMember(p, cause)
		k.part(p, cause, err)
		k.offerAgain(p, cause)
	case p.id == k.state.Following && k.mayOfferAgain(p, cause):
		k.part(p, cause, err)
		k.joining = &joining{host: p.id, deadline: k.now.Add(reofferTimeout), awaitsPlain: true}
	case p.id == k.state.Following:
		k.part(p, cause, err)
		k.skipHost(cause != Left)
	case member && cause == Lost:
		k.part(p, Unreachable, err)
		k.retryPair(p, cause)
	default:
		k.part(p, cause, err)
		if member {
			k.retryPair(p, cause)
		}
	}
}
