package client

import (
	"errors"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/turn"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

const (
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

// roomClock is the first host's wall clock, which its successors keep.
func (k *core) roomClock() time.Time { return k.wallClock().Add(k.hostClock) }

func (k *core) wallClock() time.Time { return k.client.guard.Stack().Now() }

// asHost runs a change of the roster, if this player hosts.
func (r *Room) asHost(change func(*core) error) error {
	return r.do(func(k *core) error {
		switch {
		case k.leaving != nil:
			return closedError{k.leaving.cause}
		case !k.state.Hosting():
			return ErrNotHost
		}
		defer k.recheckJoiners()
		return change(k)
	})
}

// SetLocked makes the host refuse newcomers, or take them again. Members who
// lost their connection may still come back.
func (r *Room) SetLocked(locked bool) error {
	return r.asHost(func(k *core) error {
		k.state.Roster.Locked = locked
		k.rosterChanged()
		return nil
	})
}
