package dialer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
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
	// A connection that lasted this long resets the backoff.
	stableAfter = 5 * time.Second
	// Being superseded twice within this time, unprovoked, means a shared key.
	supersededMemory = time.Minute
	// ownDialEcho is how long after a loser is dropped its registration may still land.
	ownDialEcho = 2 * time.Second
	// rateLimitWait applies when a server's 429 names no time.
	rateLimitWait = 10 * time.Second
	// Members leave a server that lacks their host, so a successor is near the front.
	likelySuccessors = 3
	// A host that has crashed stays in the roster for a while. After hostPatience
	// without its answer, a joiner calls further.
	hostPatience       = 3 * time.Second
	possibleSuccessors = 12
)

var (
	// firstWaits poll for a host that starts late, within a server's default
	// 60 connections a minute. The last one repeats.
	firstWaits     = []time.Duration{250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2 * time.Second}
	reconnectWaits = []time.Duration{time.Second, 2 * time.Second, 4 * time.Second}
	// storeWaits follow a private server's word that it cannot check tokens.
	storeWaits = []time.Duration{2 * time.Second, 5 * time.Second, 10 * time.Second, 20 * time.Second}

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
	limitedTo  time.Time // by the server's 429, which nothing cuts short
	failures   int
	outages    int  // of the server's token store, in a row
	started    bool // dialed in this search
	attachedAt time.Time
	roster     []identity.PeerID
	contacts   []identity.PeerID // the supposed hosts here, before the room is found
	presumed   identity.PeerID   // whom the contacts are, or have succeeded
	outcome    error
}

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
	racedAt      time.Time // when a losing dial or socket was last dropped
}

func (s *search) hosting() bool { return s.host == s.self && !s.returning }

// begin schedules every route that is not in use, in order.
func (s *search) begin(now time.Time) {
	lead := headStart
	if s.supersededRecently(now) {
		lead = waryHeadStart
	}
	for i := range s.routes {
		if r := &s.routes[i]; r.state == resting || r.state == waiting {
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
	if r := &s.routes[i]; !s.stopped && s.settled == noRoute && (r.state == resting || r.state == waiting) {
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

// sawRoster handles a route's first roster, and each later one.
func (s *search) sawRoster(i int, roster []identity.PeerID, now time.Time) []action {
	r := &s.routes[i]
	if r.state == dialing {
		r.state, r.attachedAt = attached, now
	}
	r.roster = roster
	if !s.found && !s.hosting() {
		return s.suppose(i, now)
	}
	// In an open room newcomers take the first peer for the host, so a member who
	// is ahead of the host steps out and comes back behind it.
	at := slices.Index(roster, s.host)
	switch {
	case !s.hosting() && (at < 0 || s.open && at > slices.Index(roster, s.self)):
		return s.failed(i, ErrRoomNotFound, now)
	case s.settled == i:
		return nil
	}
	return s.settleOn(i, now)
}

// suppose contacts whoever on route i may be the host: the one expected, or the
// first in an open room. If that one is absent or silent, it also contacts those
// who may have succeeded it.
func (s *search) suppose(i int, now time.Time) (actions []action) {
	r := &s.routes[i]
	host, successors := s.host, 0
	if host == "" && len(r.roster) > 0 {
		host = r.roster[0]
	}
	var supposed []identity.PeerID
	r.outcome = ErrHostSilent
	if host != s.self && slices.Contains(r.roster, host) {
		supposed = append(supposed, host)
	} else if r.outcome = ErrRoomNotFound; !s.open {
		successors = likelySuccessors
	}
	if len(supposed)+successors > 0 && !now.Before(r.attachedAt.Add(hostPatience)) {
		successors = possibleSuccessors
	}
	for _, peer := range r.roster[:min(successors, len(r.roster))] {
		if peer != s.self && peer != host {
			supposed = append(supposed, peer)
		}
	}
	if len(supposed) == 0 {
		return s.failed(i, ErrRoomNotFound, now)
	}
	for _, peer := range supposed {
		if !slices.Contains(r.contacts, peer) || host != r.presumed {
			actions = append(actions, action{kind: contact, route: i, peer: peer, host: host})
		}
	}
	r.contacts, r.presumed, r.due = supposed, host, time.Time{}
	if successors < possibleSuccessors {
		r.due = r.attachedAt.Add(hostPatience)
	}
	return actions
}

// follow records that the room has a new host, which may be this peer.
func (s *search) follow(host identity.PeerID, now time.Time) []action {
	s.host, s.returning = host, false
	if s.settled != noRoute {
		return s.sawRoster(s.settled, s.routes[s.settled].roster, now)
	}
	s.wake(now)
	return nil
}

// reached records that host has answered on route i, or on none of them.
func (s *search) reached(i int, host identity.PeerID, now time.Time) (actions []action) {
	if s.found || s.stopped {
		return nil
	}
	s.found, s.host, s.returning = true, host, false
	if i != noRoute && s.routes[i].state == attached {
		return s.settleOn(i, now)
	}
	for i := range s.routes {
		if r := &s.routes[i]; r.state == attached {
			actions = append(actions, s.sawRoster(i, r.roster, now)...)
		}
	}
	return actions
}

func (s *search) settleOn(winner int, now time.Time) (actions []action) {
	s.found, s.settled = true, winner
	s.routes[winner].outcome = nil
	for i := range s.routes {
		if i != winner {
			actions = append(actions, s.release(i)...)
			s.routes[i].failures = 0
		}
	}
	if len(actions) > 0 {
		s.racedAt = now
	}
	return append(actions, action{kind: settle, route: winner})
}

// release puts a route to rest.
func (s *search) release(i int) []action {
	r := &s.routes[i]
	was := r.state
	r.state, r.roster, r.contacts = resting, nil, nil
	if was == dialing || was == attached {
		return []action{{kind: drop, route: i}}
	}
	return nil
}

// stop releases every route for good.
func (s *search) stop() (actions []action) {
	s.stopped, s.settled = true, noRoute
	for i := range s.routes {
		actions = append(actions, s.release(i)...)
	}
	return actions
}
