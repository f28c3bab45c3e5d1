package server

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/roomlink/roomlink/server/internal/reducer"
)

const maxAddresses = 65536

// rateLimit counts requests by address. When its table is full it forgets the
// address least recently seen, so filling it keeps nobody out.
type rateLimit struct {
	perMinute int

	mu      sync.Mutex
	windows *simplelru.LRU[caller, reducer.Window]
}

func newRateLimit(perMinute int) *rateLimit {
	windows, _ := simplelru.NewLRU[caller, reducer.Window](maxAddresses, nil) // It fails only for a size below one.
	return &rateLimit{perMinute: perMinute, windows: windows}
}

// allow counts a request, or says how long the address must wait.
func (l *rateLimit) allow(from caller, now time.Time) (wait time.Duration, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	window, _ := l.windows.Get(from)
	ok = window.Allow(now, l.perMinute)
	l.windows.Add(from, window)
	return window.Remaining(now), ok
}

// spent reports whether allow would refuse, without counting.
func (l *rateLimit) spent(from caller, now time.Time) (wait time.Duration, spent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	window, _ := l.windows.Peek(from)
	spent = !window.Allow(now, l.perMinute)
	return window.Remaining(now), spent
}

// refund takes back a request that was counted at a time, if that minute still runs.
func (l *rateLimit) refund(from caller, counted time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if window, _ := l.windows.Peek(from); window.Count > 0 && !counted.Before(window.Start) {
		window.Count--
		l.windows.Add(from, window)
	}
}

// knows reports whether from has been counted, and not yet forgotten.
func (l *rateLimit) knows(from caller) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.windows.Contains(from)
}
