package client

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

// maxContacts bounds the supposed hosts that a joiner keeps calling. The oldest makes way.
const maxContacts = 32

// joining is the state of a player that seeks a host.
type joining struct {
	// host is the invite's. It is empty for an open room's id.
	host PeerID
	code invite.Code
	// offer is an invite-only room's link, until a host has answered it.
	offer *peer
	// opening is that offer sealed for host, for the dialer to send early.
	opening   atomic.Pointer[session.Message]
	outgrown  bool // the first opening lacks later candidates
	contacts  []contact
	again     backoff
	found     bool
	undecided bool // the host has said that its game is thinking
	welcome   greeting
	deadline  time.Time // set when it is a room in use that joins anew
	// awaitsPlain says that a plain host has closed its link, and may only have left.
	awaitsPlain bool
}

// contact is someone who may be host, or have succeeded it.
type contact struct {
	from, host PeerID
	via        session.Transport // nil for the best route
}

func (k *core) beginJoining() error {
	if err := k.seek(k.invite.Host, k.invite.Code); err != nil {
		return err
	}
	return k.startDialer(k.invite.Host, k.joining.opening.Load)
}

// seek starts joining. In an invite-only room the joiner offers, before it knows
// whether the host is there.
func (k *core) seek(host PeerID, code invite.Code) error {
	j := &joining{host: host, code: code}
	if k.joining = j; k.open() {
		return nil
	}
	offer := k.newPeer("", code)
	if err := k.connect(offer, greeting{}, nil); err != nil {
		return err
	}
	j.offer = offer
	return k.sealOpening()
}

func (k *core) sealOpening() error {
	j := k.joining
	sealed, err := k.sealer.Seal(j.offer.link.LocalDescription(), j.host, j.code)
	if err == nil {
		j.opening.Store(&sealed)
	}
	return err
}

// onOpeningChanged passes on the candidates that an unanswered offer has gained.
func (k *core) onOpeningChanged() {
	j := k.joining
	candidates := j.offer.link.NewCandidates()
	if len(candidates) == 0 {
		return
	}
	j.outgrown = k.sealOpening() == nil
	for _, contact := range j.contacts {
		for _, candidate := range candidates {
			_ = k.send(contact.from, contact.via, j.code, candidate)
		}
	}
}

func (k *core) onContact(event dialer.Event) {
	j := k.joining
	if j == nil || j.found {
		return
	}
	if event.Chosen && (k.relays.selected == session.Server{} || event.Peer == j.host) {
		k.selectServer(event.Server, false)
	}
	added := contact{from: event.Peer, host: event.Host, via: event.Via}
	j.contacts = slices.DeleteFunc(j.contacts, func(other contact) bool { return other.from == added.from && other.via == added.via })
	j.contacts = append(j.contacts[max(0, len(j.contacts)-maxContacts+1):], added)
	if !event.Opened || j.outgrown {
		k.call(added)
	}
	j.again = backoff{}
	j.again.advance(k.now)
}

// call asks a supposed host to let this player in.
func (k *core) call(contact contact) {
	j := k.joining
	if contact.via != nil && contact.via.Reach(contact.from) == session.Unreachable {
		return
	}
	message := note{Knock: k.instance}.message()
	if j.offer != nil {
		message = j.offer.link.LocalDescription()
	}
	_ = k.send(contact.from, contact.via, j.code, message)
}

func (k *core) tickJoining(a *alarm) {
	j := k.joining
	switch {
	case j == nil || j.found:
	case j.awaitsPlain && a.due(j.deadline):
		k.leave(ErrHostLeft, closeTimeout)
	case a.due(j.deadline):
		k.joinFailed(nil)
	case a.due(j.again.at):
		j.again.advance(k.now)
		if j.offer != nil {
			j.offer.link.Gather(k.relays.snapshot, false)
		}
		for _, contact := range j.contacts {
			k.call(contact)
		}
	}
}

// mayHost reports whether from, showing chain, speaks for the room being joined.
func (k *core) mayHost(from PeerID, chain membership.Chain) bool {
	switch j := k.joining; {
	case j == nil:
		return false
	case j.found:
		return from == k.state.Following
	default:
		return from == j.host || slices.ContainsFunc(j.contacts, func(c contact) bool {
			return c.from == from && chain.Proves(k.invite.Room, c.host, from)
		})
	}
}

// onHostAnswer takes the answer to an invite-only room's offer.
func (k *core) onHostAnswer(s origin, answer link.Description) {
	j, welcome := k.joining, greetingIn(answer)
	if j == nil || j.offer == nil || answer.Hello == nil || answer.Link != j.offer.link.ID() || !k.mayHost(s.from, welcome.Chain) {
		return
	}
	p := j.offer
	p.id, j.offer = s.from, nil
	k.foundHost(k.addPeer(p), s, answer)
	p.deadline = k.now.Add(connectTimeout)
	if k.accept(p, answer) {
		k.addEarlyCandidates(p)
	}
}

func (k *core) foundHost(p *peer, s origin, description link.Description) {
	j := k.joining
	j.found, j.welcome, k.state.Following = true, greetingIn(description), p.id
	if description.Hello == nil {
		j.welcome.Seat = 1
	} else {
		p.instance = description.Hello.Instance
	}
	k.readyBy = time.Time{} // The link has its own deadline.
	k.dialer.Found(s.via, p.id)
	k.publish()
}

func (k *core) onRefusal(s origin, refusal refusalNote) {
	var heeded bool
	switch {
	case k.match != nil:
		heeded = !k.isReady && k.state.Roster.Has(s.from)
	case k.joining != nil:
		heeded = k.mayHost(s.from, refusal.Chain)
	default: // The host repeats a dismissal that was lost with the link.
		heeded = s.from == k.state.Roster.Host || s.from == k.lostHost && len(k.peers) == 0
	}
	switch {
	case !heeded || refusal.Instance != k.instance:
	case refusal.Successor != "" && refusal.Successor != k.self && k.isReady:
		k.stopJoining()
		k.moveTo(move{Host: refusal.Successor})
	case refusal.Reason == membership.Leaving && k.isReady && k.joining != nil:
		k.joinFailed(nil)
	case refusal.Reason != membership.Undecided:
		k.leave(refusalError(refusal.Reason, k.client.config.GameVersion, refusal.Game), 0)
	case k.joining != nil && !k.joining.undecided:
		k.joining.undecided = true
		k.publish()
		for _, deadline := range []*time.Time{&k.readyBy, &k.joining.deadline} {
			if !deadline.IsZero() {
				*deadline = deadline.Add(approvalTimeout)
			}
		}
		if host := k.peers[s.from]; host != nil {
			host.deadline = host.deadline.Add(approvalTimeout)
		}
	}
}

// finishJoining makes do with the host's greeting until its roster arrives.
func (k *core) finishJoining(host *peer) {
	welcome := k.joining.welcome
	k.joining = nil
	host.member = membership.Member{ID: host.id, Seat: welcome.HostSeat, Instance: host.instance, Metadata: welcome.Metadata}
	self := membership.Member{ID: k.self, Seat: welcome.Seat, Order: 1, Metadata: k.metadata, Guest: welcome.Guest, Closed: welcome.Closed, Code: welcome.Code}
	k.state.Roster = membership.Roster{Host: host.id, Members: []membership.Member{host.member, self}, Metadata: welcome.RoomMetadata}
}

func (k *core) joinFailed(err error) {
	if k.retreat != nil {
		k.hostAlone()
		return
	}
	if err != nil {
		err = fmt.Errorf("link to the host: %w", err)
	}
	if err = cmp.Or(err, k.noPathError()); k.isReady {
		err = fmt.Errorf("%w (the room went on under a host that this player could not join)", ErrHostLeft)
	}
	k.leave(err, 0)
}

func (k *core) stopJoining() {
	if k.joining != nil && k.joining.offer != nil {
		k.forget(k.joining.offer)
	}
	k.joining = nil
}
