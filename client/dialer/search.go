package dialer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
)

const (
	// headStart is each server's lead over the next, and so what a silent one costs.
	headStart = 250 * time.Millisecond
	// waryHeadStart applies after being superseded, when two of the URLs may lead
	// to one server and racing them would evict the winner again.
	waryHeadStart = 3 * time.Second
)

var (
	errNoAnswer = fmt.Errorf("%w (no answer yet)", session.ErrUnreachable)
	errNotTried = errors.New("not tried")
)

type routeState int

const (
	resting  routeState = iota // until woken
	waiting                    // until due
	dialing                    // until dialed or failed
	attached                   // registered, until dropped or failed
)

// route is the state of one server.
type route struct {
	state      routeState
	due        time.Time
	limitedTo  time.Time // by the server's 429 or a shared key, which nothing cuts short
	failures   int
	outages    int  // of the server's token store, in a row
	started    bool // dialed in this search
	attachedAt time.Time
	roster     []identity.PeerID
	contacts   []identity.PeerID // the supposed hosts here, before the room is found
	presumed   identity.PeerID   // whom the contacts are, or have succeeded
	outcome    error
}

// idle reports whether r is neither being dialed nor registered.
func (r route) idle() bool { return r.state == resting || r.state == waiting }

type actionKind int

const (
	dial    actionKind = iota // start one dial of the route
	drop                      // cancel its dial or close its socket; nothing more is heard of it
	contact                   // peer may be host, or its successor, on the route
	settle                    // the route now carries the room
	lose                      // the settled route is gone, for err
	giveUp                    // the search has ended, for err or for its outcomes
)

type action struct {
	kind       actionKind
	route      int
	peer, host identity.PeerID
	err        error
}

const noRoute = -1

// search decides which servers to dial, keep and leave, from the first race
// through every reconnect. It is pure: time and chance come in, actions come
// out. There is one search per dialer and one state per route, so attempts
// cannot overlap.
type search struct {
	self      identity.PeerID
	host      identity.PeerID // empty until an open room's host is found
	returning bool            // host is this peer, as it was before it lost the room
	open      bool
	hasGossip bool
	chance    *rand.Rand

	routes       []route
	found        bool // the room has been reached once
	settled      int
	stopped      bool
	supersededAt time.Time
	aside        time.Duration // the latest wait of standAside
	racedAt      time.Time     // when a losing dial or socket was last dropped
}

func (s *search) hosting() bool { return s.host == s.self && !s.returning }

// begin schedules every route that is not in use, in order.
func (s *search) begin(now time.Time) {
	lead := headStart
	if s.supersededRecently(now) {
		lead = waryHeadStart
	}
	for i := range s.routes {
		if r := &s.routes[i]; r.idle() {
			r.state, r.due, r.started = waiting, now, false
			now = now.Add(lead)
		}
	}
}

// add appends a route, which is tried at once if one is needed.
func (s *search) add(now time.Time) {
	s.routes = append(s.routes, route{outcome: errNotTried})
	s.revive(len(s.routes)-1, now)
}

// revive gives a route that is not in use a fresh start.
func (s *search) revive(i int, now time.Time) {
	if r := &s.routes[i]; !s.stopped && s.settled == noRoute && r.idle() {
		r.state, r.due, r.failures = waiting, now, 0
	}
}

// wake restarts a search that is backing off or has given up.
func (s *search) wake(now time.Time) {
	if s.stopped || s.settled != noRoute {
		return
	}
	for i := range s.routes {
		s.routes[i].failures = 0
	}
	s.begin(now)
}

// regroup schedules one dial of each route ahead of a host's settled one.
func (s *search) regroup(now time.Time) {
	for i := 0; i < s.settled && s.hosting(); i++ {
		if r := &s.routes[i]; r.state == resting {
			r.state, r.due = waiting, now
			now = now.Add(headStart)
		}
	}
}

// timed reports whether r.due is in force.
func (s *search) timed(r route) bool {
	return r.state == waiting || r.state == attached && len(r.contacts) > 0 && !s.found && !r.due.IsZero()
}

// deadline returns when tick next has work, or the zero time.
func (s *search) deadline() (next time.Time) {
	for _, r := range s.routes {
		if s.timed(r) {
			next = sooner(next, r.due)
		}
	}
	return next
}

// sooner takes the zero time for never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (s *search) tick(now time.Time) (actions []action) {
	for i := range s.routes {
		switch r := &s.routes[i]; {
		case !s.timed(*r) || r.due.After(now):
		case r.state == attached:
			actions = append(actions, s.suppose(i, now)...)
		case r.limitedTo.After(now):
			r.due, r.started = r.limitedTo, true
		default:
			r.state, r.started = dialing, true
			if r.failures == 0 {
				r.outcome = errNoAnswer
			}
			actions = append(actions, action{kind: dial, route: i})
		}
	}
	return actions
}

// release puts a route to rest.
func (s *search) release(i int) (actions []action) {
	r := &s.routes[i]
	if !r.idle() {
		actions = []action{{kind: drop, route: i}}
	}
	r.state, r.roster, r.contacts = resting, nil, nil
	return actions
}

// stop releases every route for good.
func (s *search) stop() (actions []action) {
	s.stopped, s.settled = true, noRoute
	for i := range s.routes {
		actions = append(actions, s.release(i)...)
	}
	return actions
}
