package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

var errUnconfirmed = errors.New("did not confirm the last messages")

// leaving is the state of a room that is ending.
type leaving struct {
	cause    error // nil if the game asked
	deadline time.Time
	// hangUpAt lets members hear a host's goodbye before they miss it on their
	// server, which they would then leave. It is zero once done.
	hangUpAt time.Time
}

// leave starts to end the room, or shortens the wait of one that is ending.
func (k *core) leave(cause error, patience time.Duration) {
	if deadline := k.now.Add(patience); k.leaving != nil {
		if deadline.Before(k.leaving.deadline) {
			k.leaving.deadline = deadline
		}
		return
	}
	if len(k.changedMetadata) > 0 {
		k.sendMetadata()
	}
	if k.state.Hosting() && !k.rosterDue.IsZero() {
		k.sendRosters() // The successor must know of every member.
	}
	k.leaving = &leaving{cause: cause, deadline: k.now.Add(patience), hangUpAt: k.now}
	if k.state.Hosting() {
		k.leaving.hangUpAt = k.now.Add(closeTimeout)
	}
	k.publish()
	k.stopJoining()
	for _, p := range k.peers {
		if p.linked() {
			p.link.Leave()
			continue
		}
		if p.arriving() {
			k.refuse(origin{from: p.id, code: p.code}, p.instance, membership.Leaving)
			k.linger(p) // The link may be open at its end, where a close would come before the refusal.
		}
		k.forget(p)
	}
}

// hangUp leaves the servers and gossip.
func (k *core) hangUp() {
	if k.dialer != nil && !k.leaving.hangUpAt.IsZero() {
		k.leaving.hangUpAt = time.Time{}
		k.workers.Go(func() { _ = k.dialer.Close() })
	}
}

func (k *core) tickLeaving(a *alarm) {
	if a.due(k.leaving.hangUpAt) {
		k.hangUp()
	}
	over := a.due(k.leaving.deadline)
	for _, p := range k.peers {
		if over || a.due(k.graceEnd(p)) {
			k.finishLeaving(p, link.State{})
		}
	}
}

// finishLeaving parts with a peer of a room that is ending.
func (k *core) finishLeaving(p *peer, state link.State) {
	cause := SelfLeft
	switch {
	case state.Ended == link.Left && k.leaving.cause == nil:
		cause = Left
	case state.Ended == link.Left:
	case state.Ended != link.Flushed && p.link.Stats().Queued > 0:
		k.room.unsent = k.room.unsent.add(p.id, errUnconfirmed)
	}
	k.part(p, cause, nil)
}

// abandon ends a room that is not ready yet, saying how far it got.
func (k *core) abandon(why error) {
	switch {
	case k.isReady || k.leaving != nil:
	case k.match != nil:
		k.leave(k.matchError(why), 0)
	case k.joining != nil && k.joining.undecided && (k.open() || !k.joining.found):
		k.leave(fmt.Errorf("%w (%w)", ErrUndecided, why), 0)
	case k.joining != nil && k.joining.found:
		k.leave(fmt.Errorf("%w (%w)", k.noPathError(), why), 0)
	default:
		k.leave(fmt.Errorf("%w (%w)", &dialer.Error{Outcomes: k.dialer.Outcomes()}, why), 0)
	}
}

// release frees everything, once the last peer is gone.
func (k *core) release() {
	k.hangUp()
	k.failure = k.leaving.cause
	if k.failure == nil {
		k.failure = closedError{}
	}
	k.room.inbox.notify(Event{Kind: RoomClosed, Err: closedError{k.leaving.cause}})
	close(k.room.stopped)
	k.room.end()
	for _, tunnel := range k.tunnels {
		_ = tunnel.Close()
	}
	for server := range k.relays.keepers {
		k.stopKeeper(server)
	}
	k.workers.Wait()
	if k.network != nil {
		k.network.Close()
	}
}
