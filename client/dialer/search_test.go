package dialer

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/network"
)

var peers = []identity.PeerID{"self", "host", "other", "another"}

// model is what a driver would know from the actions alone.
type model struct {
	*search
	t       *rapid.T
	now     time.Time
	busy    map[int]bool // dialing or registered
	limited map[int]time.Time
	up      int
	over    bool
	dials   int
}

func (m *model) apply(actions []action) {
	for _, a := range actions {
		switch {
		case m.over:
			m.t.Fatalf("%+v after the end", a)
		case a.kind == dial && (m.busy[a.route] || m.now.Before(m.limited[a.route])):
			m.t.Fatalf("route %d is dialed while in use, or before its Retry-After", a.route)
		case (a.kind == drop || a.kind == contact || a.kind == settle) && !m.busy[a.route]:
			m.t.Fatalf("%+v on a route that is not in use", a)
		case a.kind == contact && (m.found || a.peer == m.self):
			m.t.Fatalf("needless %+v", a)
		case a.kind == lose && a.route != m.up, a.kind == settle && a.route == m.up:
			m.t.Fatalf("%+v is reported twice", a)
		}
		switch a.kind {
		case dial:
			m.busy[a.route] = true
			m.dials++
		case drop:
			delete(m.busy, a.route)
		case settle:
			if m.up = a.route; len(m.busy) != 1 {
				m.t.Fatalf("losers are left open: %v", m.busy)
			}
		case lose:
			m.up = noRoute
		case giveUp:
			if m.over = m.stopped; len(m.busy) > 0 {
				m.t.Fatalf("it gave up with routes in use: %v", m.busy)
			}
		case contact:
		}
	}
}

func (m *model) busyRoute(t *rapid.T) int {
	i := rapid.IntRange(0, len(m.routes)-1).Draw(t, "route")
	if !m.busy[i] {
		i = slices.IndexFunc(m.routes, func(r route) bool { return r.state == dialing || r.state == attached })
	}
	return i
}

func (m *model) step(t *rapid.T) {
	switch i, kind := m.busyRoute(t), rapid.IntRange(0, 11).Draw(t, "kind"); {
	case kind <= 2 && i != noRoute:
		roster := rapid.Permutation(peers).Draw(t, "order")
		present := rapid.IntRange(1, len(peers)).Draw(t, "present")
		m.apply(m.sawRoster(i, roster[:max(present, slices.Index(roster, m.self)+1)], m.now))
	case kind <= 4 && i != noRoute:
		errs := []error{session.ErrUnreachable, session.ErrSuperseded, network.ErrForbidden, &session.RateLimitError{RetryAfter: 20 * time.Second}}
		if m.routes[i].state == attached {
			errs = errs[:2]
		}
		err := rapid.SampledFrom(errs).Draw(t, "error")
		if errors.Is(err, session.ErrRateLimited) {
			m.limited[i] = m.now.Add(20 * time.Second)
		}
		m.apply(m.failed(i, err, m.now))
	case kind == 5:
		m.wake(m.now)
	case kind == 6 && !m.hosting():
		m.apply(m.reached(rapid.IntRange(noRoute, len(m.routes)-1).Draw(t, "via"), "host", m.now))
	case kind == 7 && m.found:
		m.apply(m.follow(rapid.SampledFrom(peers).Draw(t, "successor"), m.now))
	case kind == 8 && m.hasGossip && len(m.routes) < 5:
		m.add(m.now)
	case kind == 8:
		m.revive(0, m.now)
	case kind == 9:
		m.regroup(m.now)
	default:
		m.now = m.now.Add(time.Duration(rapid.IntRange(0, 6000).Draw(t, "ms")) * time.Millisecond)
	}
	m.apply(m.tick(m.now))
}

func (m *model) check(t *rapid.T) {
	next := m.deadline()
	switch {
	case !next.IsZero() && !next.After(m.now):
		t.Fatal("the timer would spin")
	case m.stopped != m.over || m.stopped && (len(m.busy) > 0 || !next.IsZero()):
		t.Fatal("it stopped in silence, or with work left")
	case !m.stopped && m.settled != m.up:
		t.Fatalf("route %d carries the room, and %d was reported", m.settled, m.up)
	case !m.stopped && len(m.busy) == 0 && next.IsZero() && !m.found && !m.hasGossip:
		t.Fatal("a first search rests without saying so")
	case !m.stopped && len(m.busy) == 0 && next.IsZero() && m.found && m.hosting():
		t.Fatal("a host has stopped trying")
	}
}

func TestSearchInAnyOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &search{
			self: "self", host: rapid.SampledFrom([]identity.PeerID{"self", "host", ""}).Draw(t, "host"), settled: noRoute,
			hasGossip: rapid.Bool().Draw(t, "gossip"), chance: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)),
		}
		s.open, s.found = s.host == "" || rapid.Bool().Draw(t, "open"), s.hosting() && s.hasGossip
		m := &model{search: s, t: t, now: time.UnixMilli(1e12), busy: map[int]bool{}, limited: map[int]time.Time{}, up: noRoute}
		for range rapid.IntRange(1, 3).Draw(t, "servers") {
			s.add(m.now)
		}
		s.begin(m.now)
		for range 200 {
			m.step(t)
			m.check(t)
		}
		if !s.found || s.hosting() {
			return
		}
		// With every server down, a member's attempt is bounded.
		for m.dials = 0; len(m.busy) > 0 || !s.deadline().IsZero(); {
			for i := range s.routes {
				if m.busy[i] {
					m.apply(s.failed(i, session.ErrUnreachable, m.now))
				}
			}
			m.now = m.now.Add(time.Second)
			if m.apply(s.tick(m.now)); m.dials > 6*len(s.routes) {
				t.Fatal("a member never rests")
			}
		}
	})
}
