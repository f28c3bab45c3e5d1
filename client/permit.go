package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/roomlink/roomlink/internal/membership"
)

const (
	// maxQuestions bounds the undecided uses of one guest. More are denied.
	maxQuestions = 8
	// verdictTimeout is a guest's wait, which outlasts the host's own.
	verdictTimeout = approvalTimeout + 5*time.Second
)

// request is a guest's wish to use a capability, and verdict the host's reply.
type (
	request struct {
		_          struct{} `cbor:",toarray"`
		ID         uint64
		Capability membership.Capability
	}
	verdict struct {
		_       struct{} `cbor:",toarray"`
		ID      uint64
		Allowed bool
	}
)

// questions are the undecided uses on one link between a host and a guest.
type questions struct {
	asked   uint64
	waiting map[uint64]func(error)
}

// add returns the id that settle takes, or zero after reporting a denial.
func (q *questions) add(report func(error)) uint64 {
	if len(q.waiting) >= maxQuestions {
		report(fmt.Errorf("%w: %d requests are undecided", ErrNotPermitted, maxQuestions))
		return 0
	}
	if q.asked++; q.waiting == nil {
		q.waiting = map[uint64]func(error){}
	}
	q.waiting[q.asked] = report
	return q.asked
}

func (q *questions) settle(id uint64, err error) {
	if report := q.waiting[id]; report != nil {
		delete(q.waiting, id)
		report(err)
	}
}

func permitted(allowed bool) error {
	if allowed {
		return nil
	}
	return ErrNotPermitted
}

// Permit decides on one use of a capability by a member, and returns nil or
// ErrNotPermitted. The host calls it before acting on a guest's wish. A guest
// calls it with its own id to ask the host. A full member may do everything.
//
// The decision also opens or closes the capability's channels for that guest.
// It takes up to 30 s where the host's Config.Ask is consulted.
func (r *Room) Permit(ctx context.Context, peer PeerID, capability Capability) error {
	use := membership.Capability(capability)
	if !use.Valid() {
		return invalidConfig("a capability's name is UTF-8 of 1 to %d bytes", membership.MaxCapabilityBytes)
	}
	decided := make(chan error, 1)
	report := func(err error) { decided <- err }
	err := r.do(func(k *core) error {
		entry, known := k.state.Roster.Member(peer)
		p := k.peers[peer]
		if peer == k.self {
			p = k.peers[k.state.Following]
		}
		switch {
		case known && !entry.Guest:
			report(nil)
		case peer != k.self && !k.state.Hosting():
			return ErrNotHost
		case !known || !p.linked():
			return ErrNoPeer
		case peer != k.self:
			k.decide(p, use, report)
		default:
			if id := p.questions.add(report); id != 0 {
				k.sendFrame(p, frame{Request: &request{ID: id, Capability: use}})
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	select {
	case err := <-decided:
		return err
	case <-time.After(verdictTimeout):
		return ErrNotPermitted
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (k *core) onRequest(p *peer, wish request) error {
	if !wish.Capability.Valid() {
		return errors.New("malformed capability")
	}
	k.decide(p, wish.Capability, func(err error) {
		if k.peers[p.id] == p {
			k.sendRosters() // The guest learns its channels from the roster.
			k.sendFrame(p, frame{Verdict: &verdict{ID: wish.ID, Allowed: err == nil}})
		}
	})
	return nil
}

// decide is the host's decision on one use. Report runs on the room's goroutine.
func (k *core) decide(p *peer, capability membership.Capability, report func(error)) {
	id := p.questions.add(report)
	conclude := func(answer bool) {
		if p.questions.waiting[id] != nil {
			now := k.state.Roster.Permission(p.member, capability) // The policy may have changed meanwhile.
			allowed := now == membership.Allow || now == membership.Ask && answer
			k.grant(p.id, capability, allowed)
			p.questions.settle(id, permitted(allowed))
		}
	}
	permission, ask := k.state.Roster.Permission(p.member, capability), k.client.config.Ask
	if id == 0 || permission != membership.Ask || ask == nil {
		conclude(false)
		return
	}
	guest := publicMember(p.member)
	k.consult(p, func(ctx context.Context) bool { return ask(ctx, k.room.ID(), guest, Capability(capability)) }, conclude)
}

// grant opens or closes a capability's channels for a guest.
func (k *core) grant(guest PeerID, capability membership.Capability, allowed bool) {
	member, _ := k.state.Roster.Member(guest)
	channels := k.channelsOf(func(c membership.Capability) bool { return c == capability })
	closed := member.Closed | channels
	if allowed {
		closed &^= channels
	}
	if closed != member.Closed {
		k.state.Update(guest, func(m *membership.Member) { m.Closed = closed })
		k.rosterChanged()
		k.publish()
	}
}

// channelsOf returns, as bits, the channels whose capability matches.
func (k *core) channelsOf(matches func(membership.Capability) bool) (channels uint16) {
	for i, capability := range k.client.capabilities {
		if matches(capability) {
			channels |= 1 << i
		}
	}
	return channels
}

// reportChannels tells a guest's game how its closed channels have changed.
func (k *core) reportChannels(before, after uint16) {
	for i, channel := range k.client.channels {
		if after&^before>>i&1 != 0 {
			k.notify(Event{Kind: ChannelClosed, Channel: Channel(channel.Label)})
		} else if before&^after>>i&1 != 0 {
			k.notify(Event{Kind: ChannelOpened, Channel: Channel(channel.Label)})
		}
	}
}
