package reducer

import (
	"slices"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
)

// tick is the protocol's unit of time. Deadlines are inclusive, so they pass a tick later.
const tick = time.Millisecond

func (r *Room) pingInterval() time.Duration { return max(r.peerTimeout/3, tick) }

// expire closes the sockets that are overdue, and pings the roster when that is due.
func (r *Room) expire(now time.Time) {
	for _, c := range slices.Concat(r.pending, r.members) {
		switch {
		case c.guest() && !now.Before(c.Pass.Expires):
			r.close(c, wire.CodeCookieInvalid)
		case !now.After(c.Deadline):
		case c.registered():
			r.close(c, wire.CodePeerTimeout)
		default:
			r.close(c, wire.CodeRegisterTimeout)
		}
	}
	if !now.Before(r.nextPing) {
		r.nextPing = now.Add(r.pingInterval())
		for _, c := range r.members {
			r.effects = append(r.effects, Effect{Kind: Ping, Conn: c.ID})
		}
	}
	if !r.nextCheck.IsZero() && !now.Before(r.nextCheck) {
		r.checkTokens(now)
	}
	r.schedule(now)
}

// schedule works out the alarm from scratch. Other steps only bring it
// forward, which spares each signal a walk over the room.
func (r *Room) schedule(now time.Time) {
	r.wake = time.Time{}
	for _, c := range r.conns() {
		r.wakeFor(c, now)
	}
	if len(r.members) > 0 {
		r.wakeAt(r.nextPing)
	}
	if r.proofs.Len(now)+r.signals.Len(now) > 0 {
		r.wakeAfter(now.Add(wire.NonceLifetime))
	}
}

// wakeFor brings the alarm forward to the first thing that falls due for c.
func (r *Room) wakeFor(c *conn, now time.Time) {
	r.wakeAfter(c.Deadline)
	if c.private() {
		r.planCheck(now)
	}
	if c.guest() {
		r.wakeAt(c.Pass.Expires)
	}
}

func (r *Room) wakeAfter(deadline time.Time) { r.wakeAt(deadline.Add(tick)) }

func (r *Room) wakeAt(at time.Time) {
	if r.wake.IsZero() || at.Before(r.wake) {
		r.wake = at
	}
}
