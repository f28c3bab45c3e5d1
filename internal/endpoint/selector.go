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

// plan collects what one tick decides.
type plan struct {
	now   time.Time
	probe []*path
	next  time.Time
}

func (p *plan) due(at time.Time) bool { return !p.now.Before(at) }

// tickBy brings the next tick forward to at, unless that has passed.
func (p *plan) tickBy(at time.Time) {
	if !p.due(at) && (p.next.IsZero() || at.Before(p.next)) {
		p.next = at
	}
}

// tick returns the paths to probe now, and when to tick next, which is zero if
// nothing is pending.
func (s *selector) tick(now time.Time) (probe []*path, next time.Time) {
	plan := &plan{now: now}
	s.keepAlive(plan)
	s.judgeSilence(plan)
	waiting := s.current != nil && !s.waitingSince.IsZero()
	if !s.steering {
		if waiting && !s.interrupted {
			s.probeCurrent(plan, quietBeforeProbe)
		}
		return plan.probe, plan.next
	}
	suspect := s.quietFor(quietBeforeSuspect, now)
	if waiting && !suspect {
		suspectAt := s.quietUntil(quietBeforeSuspect)
		if s.probeCurrent(plan, probeInterval) {
			s.sweepSoon(suspectAt)
		}
		plan.tickBy(suspectAt)
	}
	if s.current == nil || suspect {
		s.sweep(plan, maxSweepInterval)
	} else {
		s.sweep(plan, maxUpgradeInterval)
	}
	return plan.probe, plan.next
}

func (s *selector) keepAlive(plan *plan) {
	if s.current != nil && plan.due(s.keepaliveAt) {
		plan.probe, s.keepaliveAt = append(plan.probe, s.current), plan.now.Add(keepaliveInterval)
		s.sent(plan.now)
		if s.steering {
			s.keepaliveAt = s.keepaliveAt.Add(keepaliveInterval + 2*followerLag) // Unless the peer takes its turn.
		}
	}
	plan.tickBy(s.keepaliveAt)
}

// judgeSilence decides whether the link is interrupted.
func (s *selector) judgeSilence(plan *plan) {
	patience := quietWithoutSteering
	if s.steering {
		patience = quietBeforeInterrupt
	}
	// Once interrupted, only an answer on the path in use counts as resuming.
	s.interrupted = s.quietFor(patience, plan.now) && (s.interrupted || plan.now.Sub(s.heardAt) >= patience)
	if !s.waitingSince.IsZero() && !s.interrupted {
		plan.tickBy(s.quietUntil(patience))
		plan.tickBy(s.heardAt.Add(patience))
	}
}

// probeCurrent probes the path in use at an interval once it has gone quiet, and
// reports whether it does so now.
func (s *selector) probeCurrent(plan *plan, interval time.Duration) bool {
	due := s.quietFor(quietBeforeProbe, plan.now) && plan.due(s.probeAt)
	if due {
		plan.probe, s.probeAt = append(plan.probe, s.current), plan.now.Add(interval)
	}
	plan.tickBy(s.quietUntil(quietBeforeProbe))
	plan.tickBy(s.probeAt)
	return due
}

// sweep probes every path that would be better, ever more slowly up to maxInterval.
func (s *selector) sweep(plan *plan, maxInterval time.Duration) {
	wanted := func(p *path) bool { return s.wants(p, plan.now) }
	if !slices.ContainsFunc(s.paths, wanted) {
		return
	}
	if plan.due(s.sweepAt) {
		for _, p := range s.paths {
			if wanted(p) {
				plan.probe = append(plan.probe, p)
			}
		}
		s.sweepAt = plan.now.Add(s.sweepInterval)
		s.sweepInterval = min(max(s.sweepInterval*3/2, firstSweepInterval), maxInterval)
	}
	plan.tickBy(s.sweepAt)
}
