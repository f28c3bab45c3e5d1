package client

import (
	"errors"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/turn"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
	"github.com/roomlink/roomlink/internal/netguard"
)

const (
	// rosterInterval batches a burst of changes. A lone one goes out at once.
	rosterInterval = 20 * time.Millisecond
	// serverPatience is how long Host waits for a server when gossip would do.
	serverPatience = time.Second
	// rivalPatience is how long others may stay ahead of a new open room's host.
	// Joiners who came early step out within a round trip.
	rivalPatience = 3 * time.Second
	// tokenPatience is how long Host waits for a token that was asked for together
	// with the registration, so that the first invite can name its STUN server.
	tokenPatience = 50 * time.Millisecond
	// mappingInterval keeps the host's public address open in its NAT, so that an
	// answer can carry it.
	mappingInterval = 25 * time.Second
)

// hosting is the state of a host.
type hosting struct {
	rosterVersion uint64
	rosterDue     time.Time // zero unless a member lacks the latest
	rosterSentAt  time.Time
	announced     dialer.Announcement
	openAt        time.Time // when Host returns, if nothing is awaited longer
	takenAt       time.Time // when Host fails, if others are still ahead
	mappingDue    time.Time
	leaseTold     time.Time // the end that the latest roster gives
}

func (k *core) beginHosting(rules membership.Rules, config RoomConfig, codes []membership.Access) error {
	self := membership.Member{ID: k.self, Instance: k.instance, Metadata: k.metadata, Browser: link.InBrowser}
	k.state = membership.Found(self, rules, slices.Clone(config.Metadata), codes)
	k.state.Roster.Policy = config.Policy.table()
	k.publish()
	if err := k.startDialer(k.self, nil); err != nil {
		return err
	}
	k.mappingDue = k.now
	k.rosterChanged()
	if k.client.config.Gossip != nil {
		if k.openAt = k.now; len(k.servers) > 0 {
			k.openAt = k.now.Add(serverPatience)
		}
	}
	return nil
}

func (k *core) onServerUp() {
	k.listCodes()
	if !k.state.Hosting() {
		return
	}
	switch {
	case k.isReady:
		// Members whose own retries are spent can now find the room again.
		k.broadcastFrame(frame{Rendezvous: true})
	case k.open():
		k.openAt, k.takenAt = time.Time{}, k.now.Add(rivalPatience)
	default:
		if k.openAt = k.now.Add(tokenPatience); k.client.config.ICE.RelayOnly && !k.hasRelay() {
			k.openAt = k.now.Add(rivalPatience)
		}
	}
}

func (k *core) tickHosting(a *alarm) {
	if !k.state.Hosting() {
		return
	}
	if !k.isReady {
		_, err := k.token()
		hasToken := k.relays.keepers[k.relays.selected] != nil && !errors.Is(err, turn.ErrPending)
		if a.due(k.openAt) || !k.openAt.IsZero() && hasToken {
			k.becomeReady()
		} else if a.due(k.takenAt) {
			k.leave(ErrRoomTaken, 0)
			return
		}
	}
	if a.due(k.rosterDue) {
		k.sendRosters()
	}
	if a.due(k.mappingDue) {
		k.mappingDue = k.now.Add(mappingInterval)
		k.network.Prepare(k.relays.snapshot)
		if gossip := k.client.config.Gossip; gossip != nil {
			k.gossipAddrs = gossip.Addrs()
			k.publish()
		}
	}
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
		case p.source == nil || p.link.Plain() || p.rosterSent == k.rosterVersion:
		case p.link.Congested():
			k.rosterDue = k.now.Add(10 * rosterInterval)
		case p.member.Guest:
			p.rosterSent = k.rosterVersion
			k.sendFrame(p, frame{Roster: &rosterFrame{Roster: encode(k.state.Roster.ForGuest(p.member)), Clock: update.Clock, Lease: update.Lease}})
		default:
			if p.chain == nil {
				p.chain = k.chain.Extend(k.client.config.Key, k.ticket.Room, p.id)
			}
			update.Chain, p.rosterSent = p.chain, k.rosterVersion
			k.sendFrame(p, frame{Roster: &update})
		}
	}
	k.announce()
}

func (k *core) announce() {
	roster := k.state.Roster
	announcement := dialer.Announcement{
		GameVersion: k.client.config.GameVersion, Players: len(roster.Members), MaxPlayers: roster.Rules.Seats, State: dialer.Waiting,
		Track: roster.Rules.Track, Public: roster.Rules.Listed, QuickMatch: roster.Rules.Listed, InviteOnly: !k.open(),
	}
	if roster.Locked {
		announcement.State = dialer.Racing
	}
	if !roster.Rules.Listed {
		// Nobody chooses such a room by its numbers, so they are not given away,
		// and joins spend nothing of the gossip budget on them.
		announcement.Players, announcement.State = 1, dialer.Waiting
	}
	if announcement != k.announced {
		k.announced = announcement
		if err := k.dialer.Announce(announcement); err != nil {
			k.log.Warn("room is not announced over gossip", "err", err)
		}
	}
}

// roomClock is the first host's wall clock, which its successors keep.
func (k *core) roomClock() time.Time { return k.wallClock().Add(k.hostClock) }

func (k *core) wallClock() time.Time { return netguard.New(k.client.config.Network).Stack().Now() }
