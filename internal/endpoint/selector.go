package endpoint

import (
	"slices"
	"time"

	"github.com/pion/stun/v4"
)

const (
	// quietBeforeProbe is above SCTP's delayed acknowledgement of 200 ms, so that
	// a healthy link in play is never probed.
	quietBeforeProbe = 250 * time.Millisecond
	// quietBeforeSuspect allows three probes to go unanswered.
	quietBeforeSuspect   = 550 * time.Millisecond
	quietBeforeInterrupt = 900 * time.Millisecond
	// quietWithoutSteering is longer, because an ICE restart follows at once.
	quietWithoutSteering = 2 * time.Second

	// keepaliveInterval is how often a check crosses a healthy path. Two steering
	// sides take turns, and followerLag gets them out of step.
	keepaliveInterval = 2 * time.Second
	followerLag       = 300 * time.Millisecond

	probeInterval = 100 * time.Millisecond
	// Sweeps over several paths start this far apart and slow down by half each time.
	firstSweepInterval = 40 * time.Millisecond
	maxSweepInterval   = time.Second
	// maxUpgradeInterval stays below the 30 s for which NATs keep a hole open, so
	// the two sides' probes meet whenever a direct path exists.
	maxUpgradeInterval = 10 * time.Second
)

// path is one way to reach the peer.
type path struct {
	route
	flow *Flow
	// toRelay says that the remote address is the peer's allocation.
	toRelay bool
	// The latest checks sent, for timing their answers.
	asked [4]question
	next  int
}

type question struct {
	id [stun.TransactionIDSize]byte
	at time.Time
}

// relays counts the allocations on the path. Fewer is better.
func (p *path) relays() (n int) {
	for _, relayed := range []bool{p.slot.relay, p.toRelay} {
		if relayed {
			n++
		}
	}
	return n
}

// selector decides which path a link uses, which to probe, and when the peer
// has stopped answering. It is pure: time comes in, paths to probe come out.
//
// It takes the first path on which either side's check gets through. After
// that it moves only to a path that has just answered, and only if that path
// has fewer relays, or the current one has gone quiet, or it is as good and the
// leading side has chosen it. The last rule keeps a link on one allocation.
type selector struct {
	// steering is false with a peer that expects standard ICE. pion then chooses,
	// and the selector only watches.
	steering bool
	leading  bool
	paths    []*path
	peersOwn *path // where the leader's data arrives, if not on current
	current  *path
	rtt      time.Duration

	waitingSince time.Time // first send on current since it was last heard; zero if none
	heardAt      time.Time // on any path
	interrupted  bool

	keepaliveAt   time.Time
	probeAt       time.Time
	sweepAt       time.Time
	sweepInterval time.Duration
}

// restart forgets the choice, as an ICE restart does.
func (s *selector) restart(now time.Time) {
	if s.current != nil {
		s.current = nil
		s.sent(now)
	}
}

// sweepSoon restarts the sweeps, because there is something new to try.
func (s *selector) sweepSoon(now time.Time) { s.sweepAt, s.sweepInterval = now, firstSweepInterval }

func (s *selector) use(p *path, now time.Time) {
	if p != s.current {
		s.current, s.peersOwn, s.waitingSince, s.heardAt = p, nil, time.Time{}, now
		s.sweepSoon(now)
		s.takeTurn(now)
	}
}

// takeTurn makes the next keepalive this side's.
func (s *selector) takeTurn(now time.Time) {
	if s.keepaliveAt = now.Add(keepaliveInterval); !s.leading {
		s.keepaliveAt = s.keepaliveAt.Add(followerLag)
	}
}

// sent notes a packet on the current path that the peer should react to.
func (s *selector) sent(now time.Time) {
	if s.waitingSince.IsZero() {
		s.waitingSince = now
	}
}

func (s *selector) heard(p *path, now time.Time) {
	s.heardAt = now
	if p == s.current {
		s.waitingSince = time.Time{}
	}
}

// carried notes the peer's data on p, and reports whether a tick is due.
func (s *selector) carried(p *path, now time.Time) bool {
	s.heard(p, now)
	switch {
	case p == s.current:
		s.peersOwn = nil
	case !s.leading && p != s.peersOwn:
		s.peersOwn = p
		s.sweepSoon(now)
		return true
	}
	return false
}

func (s *selector) asking(p *path, id [stun.TransactionIDSize]byte, now time.Time) {
	p.asked[p.next%len(p.asked)] = question{id, now}
	p.next++
	if p == s.current {
		s.sent(now)
	}
}

// answered notes an authenticated answer to a check, and reports whether to move to p.
func (s *selector) answered(p *path, id [stun.TransactionIDSize]byte, now time.Time) bool {
	move := s.steering && p != s.current && s.wants(p, now)
	for i, asked := range p.asked {
		if asked.id != id || asked.at.IsZero() {
			continue
		}
		p.asked[i] = question{}
		if sample := now.Sub(asked.at); move || s.rtt == 0 {
			s.rtt = sample
		} else if p == s.current {
			s.rtt += (sample - s.rtt) / 4
		}
	}
	s.heard(p, now)
	return move
}

// wants reports whether p, if it works, beats the current path.
func (s *selector) wants(p *path, now time.Time) bool {
	return s.current == nil || p.relays() < s.current.relays() || s.quietFor(quietBeforeSuspect, now) ||
		p == s.peersOwn && p.relays() == s.current.relays()
}

func (s *selector) quietFor(limit time.Duration, now time.Time) bool {
	return !s.waitingSince.IsZero() && !now.Before(s.quietUntil(limit))
}

func (s *selector) quietUntil(limit time.Duration) time.Time {
	return s.waitingSince.Add(limit + s.rtt)
}

// tick returns the paths to probe now, and when to tick next, which is zero if
// nothing is pending.
func (s *selector) tick(now time.Time) (probe []*path, next time.Time) {
	soonest := func(at time.Time) {
		if at.After(now) && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	if s.current != nil && !now.Before(s.keepaliveAt) {
		probe, s.keepaliveAt = append(probe, s.current), now.Add(keepaliveInterval)
		if s.sent(now); s.steering {
			s.keepaliveAt = s.keepaliveAt.Add(keepaliveInterval + 2*followerLag) // Unless the peer takes its turn.
		}
	}
	soonest(s.keepaliveAt)
	patience := quietWithoutSteering
	if s.steering {
		patience = quietBeforeInterrupt
	}
	// Once interrupted, only an answer on the path in use counts as resuming.
	s.interrupted = s.quietFor(patience, now) && (s.interrupted || now.Sub(s.heardAt) >= patience)
	if !s.waitingSince.IsZero() && !s.interrupted {
		soonest(s.quietUntil(patience))
		soonest(s.heardAt.Add(patience))
	}
	if !s.steering {
		if s.current != nil && !s.waitingSince.IsZero() && !s.interrupted {
			if s.quietFor(quietBeforeProbe, now) && !now.Before(s.probeAt) {
				probe, s.probeAt = append(probe, s.current), now.Add(quietBeforeProbe)
			}
			soonest(s.quietUntil(quietBeforeProbe))
			soonest(s.probeAt)
		}
		return probe, next
	}

	suspect := s.quietFor(quietBeforeSuspect, now)
	if s.current != nil && !s.waitingSince.IsZero() && !suspect {
		if s.quietFor(quietBeforeProbe, now) && !now.Before(s.probeAt) {
			probe, s.probeAt = append(probe, s.current), now.Add(probeInterval)
			s.sweepSoon(s.quietUntil(quietBeforeSuspect))
		}
		soonest(s.quietUntil(quietBeforeProbe))
		soonest(s.probeAt)
		soonest(s.quietUntil(quietBeforeSuspect))
	}
	wanted := func(p *path) bool { return s.wants(p, now) }
	if !slices.ContainsFunc(s.paths, wanted) {
		return probe, next
	}
	if !now.Before(s.sweepAt) {
		for _, p := range s.paths {
			if wanted(p) {
				probe = append(probe, p)
			}
		}
		limit := maxUpgradeInterval
		if s.current == nil || suspect {
			limit = maxSweepInterval
		}
		s.sweepAt = now.Add(s.sweepInterval)
		s.sweepInterval = min(max(s.sweepInterval*3/2, firstSweepInterval), limit)
	}
	soonest(s.sweepAt)
	return probe, next
}
