package endpoint

import "time"

// A flow drives its selector from here. Only checked and tick take the flow's
// lock; the rest expect it held.

// doubtInterval keeps two sides on different paths from probing each other forever.
const doubtInterval = 3 * time.Second

// checked is pion's question whether to use the path of an authenticated check.
func (f *Flow) checked(on route) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, p, now := &f.selector, f.pathFor(on), time.Now()
	switch {
	case p == nil || !s.steering:
		return false
	case s.current == nil || p == f.movingTo:
		f.movingTo, f.selected = nil, p
		s.use(p, now)
		f.tickBy(now)
		return true
	case p != s.current && s.wants(p, now):
		f.probe(p, now)
	case p != s.current && now.Sub(f.doubtedAt) > doubtInterval:
		// The peer may have moved. If so, this goes unanswered, and p is tried next.
		f.doubtedAt = now
		f.probe(s.current, now)
		f.tickBy(s.quietUntil(quietBeforeProbe))
	}
	if p == s.current {
		f.selected = p
	}
	return p == s.current
}

// settledOn reports whether pion needs no more checks on p. Being current is not
// enough: a packet written during a restart makes a path so.
func (f *Flow) settledOn(p *path) bool { return p != nil && p == f.selected && p == f.selector.current }

func (f *Flow) sweepSoon() {
	now := time.Now()
	f.selector.sweepSoon(now)
	f.tickBy(now)
}

func (f *Flow) probe(p *path, now time.Time) {
	if f.remote != (Credentials{}) {
		check := newCheck(f.local, f.remote, f.selector.leading)
		f.selector.asking(p, check.TransactionID, now)
		f.endpoint.send(p.route, check.Raw)
	}
}

// tickBy makes sure that tick runs no later than at.
func (f *Flow) tickBy(at time.Time) {
	if f.closed || !f.timerAt.IsZero() && !f.timerAt.After(at) {
		return
	}
	if f.timerAt = at; f.timer == nil {
		f.timer = time.AfterFunc(time.Until(at), f.tick)
	} else {
		f.timer.Reset(time.Until(at))
	}
}

func (f *Flow) tick() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.advance()
}

// advance does what is due, and sets the timer anew.
func (f *Flow) advance() {
	f.timerAt = time.Time{}
	if f.closed {
		return
	}
	now, was := time.Now(), f.selector.interrupted
	paths, next := f.selector.tick(now)
	for _, p := range paths {
		f.probe(p, now)
	}
	repeat, nextRepeat := f.tails.due(f.backlog, now, f.selector.rtt)
	if current := f.selector.current; current != nil && repeat != nil {
		f.endpoint.send(current.route, repeat)
	}
	for _, at := range []time.Time{next, nextRepeat} {
		if !at.IsZero() {
			f.tickBy(at)
		}
	}
	if f.selector.interrupted != was {
		f.notify()
	}
}
