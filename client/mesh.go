package client

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

const (
	// unreachableAfter is when a link that has not formed is reported, and stops
	// counting as a handshake in progress.
	unreachableAfter = 5 * time.Second
	// goodbyeTimeout is how long a member that the host saw leave cleanly has to
	// finish delivering here.
	goodbyeTimeout = leaveTimeout
)

// pair is the state of a link that ought to exist with a member, and does not.
type pair struct {
	instance uint64
	since    time.Time // zero once the game knows
	retry    backoff
	over     bool // this stay of the member has left or misbehaved
}

// onRoster takes the host's word on who is in the room.
func (k *core) onRoster(from *peer, update rosterFrame) error {
	var roster membership.Roster
	if err := cbor.Unmarshal(update.Roster, &roster); err != nil {
		return fmt.Errorf("malformed roster: %w", err)
	}
	if len(roster.Codes) == 0 != k.open() {
		return fmt.Errorf("roster has %d codes", len(roster.Codes))
	}
	before := k.state.Roster
	if adopted, err := k.state.Adopt(from.id, roster); !adopted {
		return err
	}
	k.chain, k.followBy, k.retreat = update.Chain, time.Time{}, nil
	k.hostClock = time.UnixMilli(update.Clock).Sub(k.wallClock())
	k.door.Follow(milliseconds(update.Lease), k.now)
	k.alignPeers()
	k.publish()
	if before.Host != roster.Host {
		k.notify(Event{Kind: HostChanged, Peer: roster.Host})
	}
	if !bytes.Equal(before.Metadata, roster.Metadata) {
		k.notify(Event{Kind: MetadataChanged, Data: slices.Clone(roster.Metadata)})
	}
	for _, member := range roster.Members {
		old, known := before.Member(member.ID)
		if member.ID == k.self {
			k.reportChannels(old.Closed, member.Closed)
			// An update may have been on its way to a host that is gone.
			if before.Host != roster.Host && !member.Guest && !bytes.Equal(member.Metadata, k.metadata) {
				k.metadataChanged(k.self)
			}
		} else if known && !bytes.Equal(old.Metadata, member.Metadata) {
			k.notify(Event{Kind: MetadataChanged, Peer: member.ID, Data: slices.Clone(member.Metadata)})
		}
	}
	return nil
}

// alignPeers ends the links that the roster does not vouch for.
func (k *core) alignPeers() {
	roster := k.state.Roster
	for _, p := range k.peers {
		member, ok := roster.Member(p.id)
		_, vanished := roster.Absentee(p.id)
		switch {
		case ok && (member.Instance == p.instance || p.id == roster.Host):
			if p.member = member; p.source != nil {
				p.deadline = time.Time{} // An earlier host's roster may have lacked it.
			}
		case ok:
			k.part(p, Replaced, nil)
		case slices.Contains(roster.Removed, p.id):
			k.part(p, Removed, nil)
		case vanished || p.source == nil:
			k.part(p, Lost, nil)
		case p.deadline.IsZero():
			p.deadline = k.now.Add(goodbyeTimeout)
		}
	}
	for id, pair := range k.pairs {
		if member, ok := roster.Member(id); !ok || member.Instance != pair.instance {
			delete(k.pairs, id)
		}
	}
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
	if pair.retry.advance(k.now); p.source != nil {
		pair.since = time.Time{} // PeerLeft has told the game.
	}
}

// tickPairs offers the links that are missing.
func (k *core) tickPairs(a *alarm) {
	if k.joining != nil || k.state.Roster.Rules.Seats == 0 {
		return
	}
	free := k.pace.limit(len(k.state.Roster.Members))
	for _, p := range k.peers {
		if slotEnd := p.offeredAt.Add(unreachableAfter); p.source == nil && slotEnd.After(k.now) {
			free--
			a.due(slotEnd)
		}
	}
	for _, member := range k.state.Roster.Members {
		p := k.peers[member.ID]
		if p != nil && p.source != nil {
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
		}
		if p != nil || !offers || pair.over || free <= 0 || !pair.retry.at.IsZero() && !a.due(pair.retry.at) {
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
func (k *core) onMemberOffer(s signal, offer link.Description) {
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
