package client

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/roomlink/roomlink/internal/membership"
	"github.com/roomlink/roomlink/internal/wire"
)

// rosterInterval batches a burst of changes. A lone one goes out at once.
const rosterInterval = 20 * time.Millisecond

// goodbyeTimeout is how long a member that the host saw leave cleanly has to
// finish delivering here.
const goodbyeTimeout = leaveTimeout

type rosterFrame struct {
	_      struct{} `cbor:",toarray"`
	Roster cbor.RawMessage
	// Clock is the room's time in Unix milliseconds, which dates signals over links.
	Clock int64
	// Chain lets the receiver prove to joiners that it has succeeded the host.
	Chain membership.Chain
	// Lease is how many milliseconds a successor may go on without a token of its
	// own. Zero means that no managed server limits the room.
	Lease int64
}

func (f rosterFrame) lease() time.Duration {
	return time.Duration(min(f.Lease, wire.LeaseTime.Milliseconds())) * time.Millisecond
}

// rosterChanged has the members, and gossip, told soon.
func (k *core) rosterChanged() {
	k.rosterVersion++
	if k.rosterDue = k.rosterSentAt.Add(rosterInterval); k.rosterDue.Before(k.now) {
		k.rosterDue = k.now
	}
}

// sendRosters brings every member up to date. One whose control channel is
// congested gets the latest roster later, rather than each in turn.
func (k *core) sendRosters() {
	k.rosterDue, k.rosterSentAt = time.Time{}, k.now
	k.publish()
	k.listCodes()
	update := rosterFrame{Lease: k.leaseLeft(), Roster: encode(k.state.Roster), Clock: k.roomClock().UnixMilli()}
	for _, p := range k.peers {
		switch {
		case !p.linked() || p.link.Plain() || p.rosterSent == k.rosterVersion:
		case p.link.Congested():
			k.rosterDue = k.now.Add(10 * rosterInterval)
		case p.member.Guest:
			p.rosterSent = k.rosterVersion
			k.sendFrame(p, frame{Roster: &rosterFrame{Roster: encode(k.state.Roster.ForGuest(p.member)), Clock: update.Clock, Lease: update.Lease}})
		default:
			if p.chain == nil {
				p.chain = k.chain.Extend(k.client.config.Key, k.invite.Room, p.id)
			}
			update.Chain, p.rosterSent = p.chain, k.rosterVersion
			k.sendFrame(p, frame{Roster: &update})
		}
	}
	k.announce()
}

// onRoster takes the host's word on who is in the room.
func (k *core) onRoster(from *peer, update rosterFrame) error {
	var roster membership.Roster
	if err := cbor.Unmarshal(update.Roster, &roster); err != nil {
		return fmt.Errorf("malformed roster: %w", err)
	}
	if hasCodes := len(roster.Codes) > 0; hasCodes == k.open() {
		return fmt.Errorf("roster has %d codes", len(roster.Codes))
	}
	before := k.state.Roster
	if adopted, err := k.state.Adopt(from.id, roster); !adopted {
		return err
	}
	k.chain, k.followBy, k.retreat = update.Chain, time.Time{}, nil
	k.hostClock = time.UnixMilli(update.Clock).Sub(k.wallClock())
	k.door.Follow(update.lease(), k.now)
	k.alignPeers()
	k.publish()
	k.reportRoster(before, roster)
	return nil
}

// reportRoster tells the game how the roster has changed.
func (k *core) reportRoster(before, roster membership.Roster) {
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
}

// alignPeers ends the links that the roster does not vouch for.
func (k *core) alignPeers() {
	roster := k.state.Roster
	for _, p := range k.peers {
		member, ok := roster.Member(p.id)
		_, vanished := roster.Absentee(p.id)
		switch {
		case ok && (member.Instance == p.instance || p.id == roster.Host):
			if p.member = member; p.linked() {
				p.deadline = time.Time{} // An earlier host's roster may have lacked it.
			}
		case ok:
			k.part(p, Replaced, nil)
		case slices.Contains(roster.Removed, p.id):
			k.part(p, Removed, nil)
		case vanished || !p.linked():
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
