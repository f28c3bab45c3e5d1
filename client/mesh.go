package client

import (
	"time"

	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

// unreachableAfter is when a link that has not formed is reported, and stops
// counting as a handshake in progress.
const unreachableAfter = 5 * time.Second

// pair is the state of a link that ought to exist with a member, and does not.
type pair struct {
	instance uint64
	since    time.Time // zero once the game knows
	retry    backoff
	over     bool // this stay of the member has left or misbehaved
}

func (k *core) pairWith(member membership.Member) *pair {
	if k.pairs[member.ID] == nil {
		k.pairs[member.ID] = &pair{instance: member.Instance, since: k.now}
	}
	return k.pairs[member.ID]
}

// retryPair plans the next link with a member whose last one has ended.
func (k *core) retryPair(p *peer, cause Cause) {
	member, _ := k.state.Roster.Member(p.id)
	pair := k.pairWith(member)
	pair.over = cause == Left || cause == Misbehaved
	if pair.retry.advance(k.now); p.linked() {
		pair.since = time.Time{} // PeerLeft has told the game.
	}
}

// tickPairs offers the links that are missing.
func (k *core) tickPairs(a *alarm) {
	if k.joining != nil || k.state.Roster.Provisional() {
		return
	}
	free := k.pace.limit(len(k.state.Roster.Members))
	for _, p := range k.peers {
		if slotEnd := p.offeredAt.Add(unreachableAfter); !p.linked() && slotEnd.After(k.now) {
			free--
			a.due(slotEnd)
		}
	}
	for _, member := range k.state.Roster.Members {
		p := k.peers[member.ID]
		if p.linked() {
			continue
		}
		linked, offers := k.state.Pairing(member)
		if !linked || k.leaving != nil {
			continue
		}
		pair := k.pairWith(member)
		if !pair.since.IsZero() && a.due(pair.since.Add(unreachableAfter)) {
			pair.since = time.Time{}
			k.notify(Event{Kind: PeerUnreachable, Peer: member.ID})
			k.doubtSuccessor(member.ID, a)
		}
		if p != nil || !offers || pair.over || free <= 0 {
			continue
		}
		if resting := !pair.retry.at.IsZero() && !a.due(pair.retry.at); resting {
			continue
		}
		if k.room.inbox.congested() {
			pair.retry.advance(k.now)
			continue
		}
		free--
		p = k.addMember(member)
		p.offeredAt = k.now
		k.begin(p, nil, greeting{}, nil)
		a.due(k.now)
	}
}

func (k *core) addMember(member membership.Member) *peer {
	p := k.addPeer(k.newPeer(member.ID, invite.Code{}))
	p.member, p.instance = member, member.Instance
	return p
}

// onMemberOffer answers a member, if the roster vouches for it.
func (k *core) onMemberOffer(s origin, offer link.Description) {
	member, ok := k.state.Roster.Member(s.from)
	linked, offers := k.state.Pairing(member)
	pair := k.pairs[s.from]
	switch refusal := k.mismatch(offer); {
	case ok && k.match != nil && refusal != "":
		k.refuse(s, offer.Hello.Instance, refusal)
	case !ok || !linked || offers || k.joining != nil || k.room.inbox.congested():
	case member.Instance != offer.Hello.Instance && k.match == nil, pair != nil && pair.over:
	case refusal != "": // The host has checked this already.
	default:
		k.begin(k.addMember(member), s.via, greeting{}, &offer)
	}
}
