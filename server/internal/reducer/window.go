package reducer

import "time"

// Window counts events in a minute that starts with the first of them and
// includes its last instant. A token bucket would let through what Signaling
// v1 refuses. The zero Window is ready to use.
type Window struct {
	Start time.Time
	Count int
}

// Allow counts an event, unless limit have been counted this minute.
func (w *Window) Allow(now time.Time, limit int) bool {
	if w.Count == 0 || w.Remaining(now) < 0 || now.Before(w.Start) {
		*w = Window{Start: now}
	}
	if w.Count >= limit {
		return false
	}
	w.Count++
	return true
}

// Remaining returns how much of the minute is left.
func (w *Window) Remaining(now time.Time) time.Duration { return w.Start.Add(time.Minute).Sub(now) }
