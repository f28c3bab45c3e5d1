package dialer

import (
	"slices"
	"time"

	"github.com/roomlink/roomlink/identity"
)

const (
	// Members leave a server that lacks their host, so a successor is near the front.
	likelySuccessors = 3
	// A host that has crashed stays in the roster for a while. After hostPatience
	// without its answer, a joiner calls further.
	hostPatience       = 3 * time.Second
	possibleSuccessors = 12
	// doubtedPatience is for a host with others ahead of it in the roster, which has
	// most likely left and come back as a member.
	doubtedPatience = 500 * time.Millisecond
)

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
	r.outcome = ErrRoomNotFound
	if host != s.self && slices.Contains(r.roster, host) {
		r.outcome, supposed = ErrHostSilent, []identity.PeerID{host}
	} else if !s.open {
		successors = likelySuccessors
	}
	patience := hostPatience
	if len(supposed) > 0 && r.roster[0] != host {
		patience = doubtedPatience
	}
	if len(supposed)+successors > 0 && !now.Before(r.attachedAt.Add(patience)) {
		successors = possibleSuccessors
	}
	for _, peer := range r.roster[:min(successors, len(r.roster))] {
		if peer != s.self && peer != host {
			supposed = append(supposed, peer)
		}
	}
	// A returning host waits there, since each new dial would evict it if it were still running.
	if len(supposed) == 0 && (!s.returning || s.open) {
		return s.failed(i, ErrRoomNotFound, now)
	}
	for _, peer := range supposed {
		if !slices.Contains(r.contacts, peer) || host != r.presumed {
			actions = append(actions, action{kind: contact, route: i, peer: peer, host: host})
		}
	}
	r.contacts, r.presumed, r.due = supposed, host, time.Time{}
	if successors < possibleSuccessors {
		r.due = r.attachedAt.Add(patience)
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
