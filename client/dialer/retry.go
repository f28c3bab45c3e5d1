package dialer

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/network"
)

const (
	// A connection that lasted this long resets the backoff.
	stableAfter = 5 * time.Second
	// Being superseded twice within this time, unprovoked, means a shared key.
	supersededMemory = time.Minute
	// firstAside and longestAside bound how long a host with a shared key stays away.
	firstAside   = 2 * time.Minute
	longestAside = 24 * time.Hour
	// ownDialEcho is how long after a loser is dropped its registration may still land.
	ownDialEcho = 2 * time.Second
	// rateLimitWait applies when a server's 429 names no time.
	rateLimitWait = 10 * time.Second
)

var (
	// firstWaits poll for a host that starts late, within a server's default
	// 60 connections a minute. The last one repeats.
	firstWaits     = []time.Duration{250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2 * time.Second}
	reconnectWaits = []time.Duration{time.Second, 2 * time.Second, 4 * time.Second}
	// storeWaits follow a private server's word that it cannot check tokens.
	storeWaits = []time.Duration{2 * time.Second, 5 * time.Second, 10 * time.Second, 20 * time.Second}
)

// failed handles a dial that failed, a socket that closed, or a roster without the host.
func (s *search) failed(i int, err error, now time.Time) []action {
	r := &s.routes[i]
	stable := r.state == attached && now.Sub(r.attachedAt) >= stableAfter
	actions := s.release(i)
	r.outcome = err
	if r.outages++; !errors.Is(err, session.ErrStoreUnavailable) {
		r.outages = 0
	}
	if limited, ok := errors.AsType[*session.RateLimitError](err); ok {
		r.limitedTo = now.Add(cmp.Or(limited.RetryAfter, rateLimitWait))
	}
	if stable {
		r.failures = 0
	}
	shared := errors.Is(err, session.ErrSuperseded) && s.keyIsShared(now)
	if shared {
		err = ErrDuplicateKey
	}
	wasSettled := s.settled == i
	if wasSettled {
		s.settled = noRoute
		actions = append(actions, action{kind: lose, route: i, err: err})
	}
	if shared && s.found && s.hosting() {
		s.standAside(now)
	} else if shared {
		return append(append(actions, s.stop()...), action{kind: giveUp, err: err})
	}
	if wasSettled {
		// The jitter spreads out the clients of a server that has just died.
		delay := time.Duration(s.chance.Int64N(int64(headStart)))
		if r.failures > 0 {
			delay = s.backoff(r.failures - 1)
		}
		r.failures++
		s.begin(now.Add(delay))
		return actions
	}
	if s.settled != noRoute {
		return actions // It was a try at regrouping.
	}
	s.retry(r, err, now)
	s.hasten(now)
	if s.hopeless() {
		if !s.found {
			actions = append(actions, s.stop()...)
		}
		actions = append(actions, action{kind: giveUp})
	}
	return actions
}

// retry schedules r's next dial, if it gets one.
func (s *search) retry(r *route, err error, now time.Time) {
	wait := s.backoff(r.failures)
	r.failures++
	if r.limitedTo.After(now) {
		wait += r.limitedTo.Sub(now)
	}
	if r.outages > 0 {
		wait = storeWaits[min(r.outages, len(storeWaits))-1]
		r.limitedTo = now.Add(wait)
	}
	refused := errors.Is(err, network.ErrForbidden) || errors.Is(err, network.ErrPlaintext)
	spent := s.found && r.failures > len(reconnectWaits)+1
	if holdsRoom := s.found && s.hosting(); holdsRoom || !refused && !spent {
		r.state, r.due = waiting, now.Add(wait)
	}
}

// backoff returns the wait after a number of earlier failures, give or take a quarter.
func (s *search) backoff(failures int) time.Duration {
	waits := firstWaits
	if s.found {
		waits, failures = reconnectWaits, max(0, failures-1)
	}
	wait := waits[min(failures, len(waits)-1)]
	return wait*3/4 + time.Duration(s.chance.Int64N(int64(wait/2)))
}

// hasten starts the next untried route now, since the one ahead of it has failed.
func (s *search) hasten(now time.Time) {
	for i := range s.routes {
		if r := &s.routes[i]; r.state == waiting && !r.started {
			r.due = now
			return
		}
	}
}

// hopeless reports whether to give up. A first search does so as soon as every
// server has failed in a way that waiting does not mend; a later one when every
// server's retries are spent.
func (s *search) hopeless() bool {
	if !s.found && s.hasGossip {
		return false
	}
	return !slices.ContainsFunc(s.routes, func(r route) bool {
		if r.state != waiting || s.found {
			return r.state != resting
		}
		return !r.started || r.mayMend()
	})
}

// mayMend reports whether r's last failure is one that passes by itself.
func (r route) mayMend() bool {
	briefOutage := r.outages > 0 && r.outages <= len(storeWaits)
	return briefOutage || errors.Is(r.outcome, ErrRoomNotFound) ||
		errors.Is(r.outcome, session.ErrRateLimited) || errors.Is(r.outcome, session.ErrSuperseded)
}

// keyIsShared notes that a socket was superseded, and reports whether that has
// now happened twice without a dial of our own to explain it. Once is enough for a
// host that took itself for crashed: the other, whom it evicted, has come back.
func (s *search) keyIsShared(now time.Time) bool {
	again := s.supersededRecently(now) || s.returning && !s.found
	s.supersededAt = now
	racing := slices.ContainsFunc(s.routes, func(r route) bool { return !r.idle() })
	return again && !racing && now.Sub(s.racedAt) >= ownDialEcho
}

// standAside leaves the servers to a host's twin, for twice as long each time. A
// host never stops for good, since the twin may be gone a moment later.
func (s *search) standAside(now time.Time) {
	s.aside = min(max(2*s.aside, firstAside), longestAside)
	for i := range s.routes {
		s.routes[i].limitedTo = now.Add(s.aside)
	}
}

func (s *search) supersededRecently(now time.Time) bool {
	return !s.supersededAt.IsZero() && now.Sub(s.supersededAt) < supersededMemory
}
