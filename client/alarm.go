package client

import (
	"time"
)

// alarm collects deadlines during one tick.
type alarm struct {
	now, next time.Time
}

// due reports whether at has come, and otherwise asks for a tick then. The zero
// time never comes.
func (a *alarm) due(at time.Time) bool {
	switch {
	case at.IsZero():
	case !at.After(a.now):
		a.next = a.now // What is done now may set further deadlines.
		return true
	case at.Before(a.next):
		a.next = at
	}
	return false
}

// backoff spaces the repeats of something: 1, 2, 2… seconds apart.
type backoff struct {
	at   time.Time // zero when off
	wait time.Duration
}

func (b *backoff) advance(now time.Time) {
	b.wait = min(max(2*b.wait, time.Second), 2*time.Second)
	b.at = now.Add(b.wait)
}
