// Package outbox decides what a node publishes and when, so that it never
// passes the 30 messages a minute that others accept from one source. It does
// no I/O and reads no clock.
//
// Three kinds of message share that budget. What keeps a room visible (its
// first announcement or presence, the repeats, the goodbye) may use all of it.
// Signals must leave a reserve for those. Changes to an announcement must leave
// the reserve too, and are also paced, so that they leave most of it to signals.
// So are retries, so that calling the absent takes nothing from those who answer.
package outbox

import (
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	// window is longer than a receiver's, because delays bunch messages up.
	window = wire.SourceWindow + 2*time.Second
	// reservePerRoom covers a window's repeats and the goodbye.
	reservePerRoom = 4
	maxReserve     = 20
	changeBurst    = 3
	changeInterval = 15 * time.Second
	// hold is how long a signal waits for someone to publish it to.
	hold = 10 * time.Second
	// parting is how long a signal outlives its topic.
	parting     = time.Second
	maxHosts    = 32
	maxGoodbyes = 64
	// retryAfter tells a retry from the candidates that follow a description.
	retryAfter = 900 * time.Millisecond
	// Retries come at doubling gaps up to maxRetryGap, and leave answerReserve.
	maxRetryGap   = 20 * time.Second
	answerReserve = 10
)

// ErrBudget reports that no more can be published for now.
var ErrBudget = errors.New("gossip allows a peer 30 messages a minute, and they are used up: wait, or add a signaling server")

// Item is something to publish: a Room payload that is yet to be signed, or
// else the bytes of a Signal in Scope.
type Item struct {
	Room   wire.RoomPayload
	Scope  wire.Scope
	Signal []byte
}

// Outbox is not safe for concurrent use.
type Outbox struct {
	spent    []time.Time // Oldest first.
	changes  *rate.Limiter
	notices  []*notice
	goodbyes []goodbye
	signals  []*signal
	calls    map[callee]*call
}

type callee struct {
	scope wire.Scope
	peer  identity.PeerID
}

// call is a run of signals that their target has not answered.
type call struct{ began, sent, tried time.Time }

// notice is an announcement, or a presence with one host.
type notice struct {
	payload wire.RoomPayload
	host    identity.PeerID // Empty in an announcement.
	// standing marks the one notice of a room that is repeated.
	standing bool
	// extra marks a presence that is not the room's first.
	extra   bool
	changed bool
	sent    time.Time
}

type goodbye struct {
	payload wire.RoomPayload
	expires time.Time
}

type signal struct {
	scope      wire.Scope
	data       []byte
	expires    time.Time
	due, spent bool
}

// New returns an empty outbox.
func New() *Outbox {
	return &Outbox{changes: rate.NewLimiter(rate.Every(changeInterval), changeBurst), calls: map[callee]*call{}}
}

// Announce makes p its room's standing notice. Only the latest value goes out.
func (o *Outbox) Announce(p wire.RoomAnnounce) {
	n := o.stand(p.Room, "")
	n.changed = n.changed || n.payload != p
	n.payload = p
}

// Attend makes p its room's standing notice. Each host is told once, and only
// the latest again.
func (o *Outbox) Attend(p wire.RoomPresence) error {
	if known := o.of(p.Room); len(known) >= maxHosts && !slices.ContainsFunc(known, func(n *notice) bool { return n.host == p.Host }) {
		return ErrBudget
	}
	o.stand(p.Room, p.Host).payload = p
	return nil
}

func (o *Outbox) stand(room wire.RoomID, host identity.PeerID) *notice {
	known := o.of(room)
	var chosen *notice
	for _, n := range known {
		if n.standing = n.host == host; n.standing {
			chosen = n
		}
	}
	if chosen == nil {
		chosen = &notice{host: host, standing: true, extra: host != "" && len(known) > 0}
		o.notices = append(o.notices, chosen)
	}
	return chosen
}

func (o *Outbox) of(room wire.RoomID) []*notice {
	return slices.DeleteFunc(slices.Clone(o.notices), func(n *notice) bool { return n.payload.RoomID() != room })
}

// Withdraw ends all publishing about scope, with a goodbye if one is owed.
func (o *Outbox) Withdraw(scope wire.Scope, now time.Time) {
	o.notices = slices.DeleteFunc(o.notices, func(n *notice) bool {
		if n.payload.RoomID().Scope() != scope {
			return false
		}
		// A presence that is no longer repeated runs out by itself.
		if !n.sent.IsZero() && (n.standing || n.host == "") && len(o.goodbyes) < maxGoodbyes {
			o.goodbyes = append(o.goodbyes, goodbye{n.goodbye(), now.Add(wire.GossipTTL)})
		}
		return true
	})
	maps.DeleteFunc(o.calls, func(to callee, _ *call) bool { return to.scope == scope })
	for _, s := range o.signals {
		if last := now.Add(parting); s.scope == scope && s.expires.After(last) {
			s.expires = last
		}
	}
}

func (n *notice) goodbye() wire.RoomPayload {
	if p, ok := n.payload.(wire.RoomPresence); ok {
		return wire.RoomPresenceLeft{Room: p.Room, Peer: p.Peer, Host: p.Host}
	}
	return wire.RoomClose{Room: n.payload.RoomID(), Reason: wire.HostLeft}
}

// Refresh has the standing notices published again, for a peer that missed them.
func (o *Outbox) Refresh() {
	for _, n := range o.notices {
		n.changed = n.standing
	}
}

// Send queues an encoded signal, or returns ErrBudget.
func (o *Outbox) Send(scope wire.Scope, target identity.PeerID, data []byte, now time.Time) error {
	o.expire(now)
	c := o.calls[callee{scope, target}]
	if c == nil {
		c = &call{began: now}
	}
	c.tried = now
	retry := now.Sub(c.began) >= retryAfter
	if o.spare() <= 0 || retry && (o.spare() <= answerReserve || now.Sub(c.sent) < min(c.sent.Sub(c.began), maxRetryGap)) {
		return ErrBudget
	}
	c.sent, o.calls[callee{scope, target}] = now, c
	o.signals = append(o.signals, &signal{scope: scope, data: data, expires: now.Add(hold), due: true})
	return nil
}

// Heard notes that peer is there, so that the next signal to it is no retry.
func (o *Outbox) Heard(scope wire.Scope, peer identity.PeerID) { delete(o.calls, callee{scope, peer}) }

// Resend has scope's recent signals published again, for a peer that missed
// them. That is free, because a receiver counts each nonce once.
func (o *Outbox) Resend(scope wire.Scope) {
	for _, s := range o.signals {
		s.due = s.due || s.scope == scope
	}
}

// Take returns what to publish now, in order, and charges for it. Online says
// that the rooms topic has a peer, and heard that a scope's topic has one. Call
// it after each change, and about once a second.
func (o *Outbox) Take(now time.Time, online bool, heard func(wire.Scope) bool) []Item {
	o.expire(now)
	var items []Item
	if online {
		items = o.takeNotices(now)
	}
	for _, s := range o.signals {
		if !s.due || !heard(s.scope) || !s.spent && o.left() == 0 {
			continue
		}
		if !s.spent {
			o.spent = append(o.spent, now)
		}
		s.due, s.spent = false, true
		items = append(items, Item{Scope: s.scope, Signal: s.data})
	}
	return items
}

func (o *Outbox) takeNotices(now time.Time) []Item {
	var items []Item
	take := func(payload wire.RoomPayload) {
		o.spent = append(o.spent, now)
		items = append(items, Item{Room: payload})
	}
	for len(o.goodbyes) > 0 && o.left() > 0 {
		take(o.goodbyes[0].payload)
		o.goodbyes = slices.Delete(o.goodbyes, 0, 1)
	}
	// The longest wait goes first, so that too many rooms take turns.
	slices.SortStableFunc(o.notices, func(a, b *notice) int { return a.sent.Compare(b.sent) })
	for _, n := range o.notices {
		if o.due(n, now) {
			take(n.payload)
			n.sent, n.changed = now, false
		}
	}
	return items
}

func (o *Outbox) due(n *notice, now time.Time) bool {
	switch {
	case n.sent.IsZero() && n.extra:
		return o.spare() > 0
	case n.sent.IsZero(), n.standing && now.Sub(n.sent) >= wire.RepeatInterval:
		return o.left() > 0
	}
	return n.changed && o.spare() > 0 && o.changes.AllowN(now, 1)
}

func (o *Outbox) left() int { return wire.MaxSourceMessages - len(o.spent) }

// spare is what is left beyond the reserve and the signals that are waiting.
func (o *Outbox) spare() int {
	rooms, waiting := 0, 0
	for _, n := range o.notices {
		if n.standing {
			rooms++
		}
	}
	for _, s := range o.signals {
		if !s.spent {
			waiting++
		}
	}
	// One room's reserve is kept even without a room, since one may open at any time.
	return o.left() - waiting - min(max(rooms, 1)*reservePerRoom, maxReserve)
}

func (o *Outbox) expire(now time.Time) {
	o.spent = slices.DeleteFunc(o.spent, func(at time.Time) bool { return now.Sub(at) >= window })
	o.goodbyes = slices.DeleteFunc(o.goodbyes, func(g goodbye) bool { return now.After(g.expires) })
	o.signals = slices.DeleteFunc(o.signals, func(s *signal) bool { return now.After(s.expires) })
	maps.DeleteFunc(o.calls, func(_ callee, c *call) bool { return now.Sub(c.tried) >= hold })
}
