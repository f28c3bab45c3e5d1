package client

import (
	"errors"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/link"
)

const (
	// repeatAfter tells a peer's retry, which needs the description again, from a
	// copy that took a second route.
	repeatAfter        = 500 * time.Millisecond
	maxEarlyCandidates = 32
)

// connect gives p a link: an offer, or the answer to one.
func (k *core) connect(p *peer, g greeting, offer *link.Description) (err error) {
	if g.Metadata = k.metadata; k.match != nil {
		g.Players = k.match.digest
	}
	config := link.Config{
		Channels: k.client.channels, Snapshot: k.relays.snapshot, NoRelay: k.noRelay(), Notify: p.changed, PeerLeads: k.joining != nil,
		Hello: link.Hello{Game: k.client.config.GameVersion, Channels: k.client.digest, Instance: k.instance, Room: encode(g)},
	}
	if offer == nil {
		p.link, err = k.network.Offer(config)
	} else {
		p.link, err = k.network.Answer(config, *offer)
	}
	p.deadline = k.now.Add(connectTimeout)
	return err
}

// begin is connect for a known peer, followed by sending the description.
func (k *core) begin(p *peer, via session.Transport, g greeting, offer *link.Description) {
	if err := k.connect(p, g, offer); err != nil {
		k.lose(p, Failed, err)
		return
	}
	k.sendDescription(p, via)
	k.addEarlyCandidates(p)
}

// sendDescription sends p the current description. An offer is repeated until answered.
func (k *core) sendDescription(p *peer, via session.Transport) {
	p.describedAt = k.now
	p.unsent = k.send(p.id, via, p.code, p.link.LocalDescription()) != nil
	// A plain peer would take a repeat for a renegotiation, so only a knock asks for one.
	if p.link.Awaiting() && (p.unsent || p.instance != 0 || !k.open()) {
		p.resend.advance(k.now)
	}
}

func (k *core) onCandidate(from PeerID, candidate session.ICECandidate) {
	if p := k.peers[from]; p != nil && p.link != nil {
		p.link.AddCandidate(candidate)
		if !p.linked() || candidate.UsernameFragment != nil && *candidate.UsernameFragment == p.link.Remote().Ufrag {
			return
		}
		// It may be ahead of an offer that replaces this link.
	}
	if k.joining != nil || k.state.Roster.Has(from) || k.peers[from] != nil || !k.open() {
		early, _ := k.early.Get(from)
		k.early.Add(from, append(early[max(0, len(early)-maxEarlyCandidates+1):], candidate))
	}
}

func (k *core) addEarlyCandidates(p *peer) {
	early, _ := k.early.Peek(p.id)
	k.early.Remove(p.id)
	for _, candidate := range early {
		p.link.AddCandidate(candidate)
	}
}

func (k *core) onOffer(s origin, offer link.Description) {
	p := k.peers[s.from]
	_, vanished := k.state.Roster.Absentee(s.from)
	switch {
	case p != nil && p.link != nil && !p.link.Offerer() && p.link.ID() == offer.Link:
		repeat := offer.Ufrag == p.link.Remote().Ufrag && offer.Hello != nil
		p.link.Gather(k.relays.snapshot, !repeat)
		if k.accept(p, offer) && (!repeat || k.now.Sub(p.describedAt) >= repeatAfter) {
			k.sendDescription(p, s.via)
		}
	case p != nil && p.held != nil && p.held.Link == offer.Link:
		p.held = &offer
	case offer.Hello != nil && k.spent.Contains(offer.Link):
		// It is a late copy, and must not displace the link that followed it.
	case k.open() && !k.state.Hosting() && (offer.Hello == nil || greetingIn(offer).Admits):
		k.onHostOffer(s, offer)
	case offer.Hello == nil:
	case greetingIn(offer).Scout:
		k.scout(s, &offer)
	case s.code.ID != 0 || vanished && !k.open():
		k.onJoinerOffer(s, offer)
	default:
		k.onMemberOffer(s, offer)
	}
}

func (k *core) onAnswer(s origin, answer link.Description) {
	p := k.peers[s.from]
	switch {
	case p == nil:
		k.onHostAnswer(s, answer)
	case p.link == nil || !p.link.Offerer() || p.held != nil:
	case answer.Hello != nil && answer.Link != p.link.ID():
	case p.arriving() && p.link.Awaiting():
		k.onJoinerAnswer(p, s, answer)
	default:
		k.accept(p, answer)
	}
}

// accept applies a description to p's link, and reports whether it was taken.
func (k *core) accept(p *peer, description link.Description) bool {
	err := p.link.Accept(description)
	switch {
	case errors.Is(err, link.ErrOutdated):
	case err != nil:
		k.lose(p, Failed, err)
	case !p.link.Awaiting():
		p.resend = backoff{}
	}
	return err == nil
}
