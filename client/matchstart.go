package client

import (
	"errors"
	"math/bits"
	"slices"
	"time"
)

const (
	// A clock offset comes from the quickest of a burst of exchanges, which had the
	// least queueing. Bursts repeat, because clocks drift.
	clockSamples  = 4
	clockInterval = 30 * time.Second
	// startMargin, beyond two of the longest round trips, lets the word to start
	// be lost once and still arrive in time.
	startMargin = 300 * time.Millisecond
)

// match is the state of a match.
type match struct {
	config MatchConfig
	digest []byte // of the players, in order
	// linked holds, for each player heard from, the seats that it has a link and a
	// clock offset with, as bits.
	linked    map[PeerID]uint64
	reportDue time.Time
	startsAt  time.Time
}

// matchFrame is what a match's players tell each other. Times are Unix microseconds.
type matchFrame struct {
	Ping   bool   `cbor:"1,keyasint,omitempty"`
	Pong   int64  `cbor:"2,keyasint,omitempty"`
	Linked uint64 `cbor:"3,keyasint,omitempty"`
	// Start is on the clock of its sender, the player in seat 0.
	Start int64 `cbor:"4,keyasint,omitempty"`
}

// clockSync measures a peer's clock.
type clockSync struct {
	offset  time.Duration
	rtt     time.Duration // of the exchange that gave offset
	samples int           // in this burst
	known   bool
	askedAt time.Time // zero unless a ping is out
	nextAt  time.Time
}

// sample takes the peer's time, which was read between askedAt and now. It
// reports whether the burst goes on.
func (c *clockSync) sample(theirs, ours, now time.Time) bool {
	rtt := now.Sub(c.askedAt)
	if c.samples == 0 || rtt <= c.rtt {
		c.offset, c.rtt = theirs.Sub(ours.Add(-rtt/2)), rtt
	}
	c.askedAt = time.Time{}
	if c.samples++; c.samples < clockSamples {
		return true
	}
	c.samples, c.known, c.nextAt = 0, true, now.Add(clockInterval)
	return false
}

func (k *core) askClock(p *peer) {
	p.clock.askedAt, p.clock.nextAt = time.Now(), time.Time{}
	k.sendFrame(p, frame{Match: &matchFrame{Ping: true}})
}

func (k *core) onMatchFrame(p *peer, f *matchFrame) error {
	m := k.match
	switch {
	case f == nil:
	case f.Ping:
		k.sendFrame(p, frame{Match: &matchFrame{Pong: k.wallClock().UnixMicro()}})
	case f.Pong != 0 && !p.clock.askedAt.IsZero():
		if p.clock.sample(time.UnixMicro(f.Pong), k.wallClock(), time.Now()) {
			k.askClock(p)
		} else if k.publish(); m.reportDue.IsZero() && !k.isReady {
			m.reportDue = k.now.Add(rosterInterval)
		}
	case f.Linked != 0:
		m.linked[p.id] = f.Linked
	case f.Start != 0 && p.member.Seat != 0:
		return errors.New("only the player in seat 0 starts a match")
	case f.Start != 0 && !k.isReady:
		k.startMatch(time.UnixMicro(f.Start).Add(-p.clock.offset))
	}
	return nil
}

// startMatch takes the start on this machine's wall clock.
func (k *core) startMatch(at time.Time) {
	k.match.startsAt = time.Now().Add(at.Sub(k.wallClock()))
	k.becomeReady()
}

func (k *core) linkedSeats() uint64 {
	seats := uint64(1) << slices.Index(k.match.config.Players, k.self)
	for _, p := range k.peers {
		if p.clock.known {
			seats |= 1 << p.member.Seat
		}
	}
	return seats
}

func (k *core) tickMatch(a *alarm) {
	m := k.match
	if m == nil {
		return
	}
	var longest time.Duration
	for _, p := range k.peers {
		if longest = max(longest, p.clock.rtt); a.due(p.clock.nextAt) {
			k.askClock(p)
		}
	}
	if k.isReady {
		return
	}
	m.linked[k.self] = k.linkedSeats()
	if a.due(m.reportDue) {
		m.reportDue = time.Time{}
		k.broadcastFrame(frame{Match: &matchFrame{Linked: m.linked[k.self]}})
	}
	players := m.config.Players
	incomplete := func(player PeerID) bool { return bits.OnesCount64(m.linked[player]) < len(players) }
	if players[0] == k.self && !slices.ContainsFunc(players, incomplete) {
		at := k.wallClock().Add(2*longest + startMargin)
		k.broadcastFrame(frame{Match: &matchFrame{Start: at.UnixMicro()}})
		k.startMatch(at)
	}
}

func (k *core) matchError(cause error) error {
	m, failure := k.match, &MatchError{Err: cause}
	players := m.config.Players
	m.linked[k.self] |= k.linkedSeats()
	for i, a := range players {
		for j, b := range players[:i] {
			if m.linked[a]>>j&1 == 0 && m.linked[b]>>i&1 == 0 {
				failure.Missing = append(failure.Missing, [2]PeerID{b, a})
			}
		}
	}
	return failure
}
