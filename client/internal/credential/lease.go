package credential

import (
	"crypto/hmac"
	"errors"
	"fmt"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
)

const heartbeatInterval = 30 * time.Second

// ErrLeaseEnded is why a room on a managed server has closed.
var ErrLeaseEnded = errors.New("the server no longer vouches for the host's token")

var errLapsed = fmt.Errorf("%w (it gave no proof for %v)", ErrLeaseEnded, wire.LeaseTime)

// holder is a token on a server.
type holder struct {
	origin string
	token  wire.TokenID
}

// lease decides how long a host's room may run. It is pure. The zero lease is
// that of a room which no managed server has carried, and never ends.
type lease struct {
	// own is zero until a managed server answers this player. It never changes after.
	own  holder
	ends time.Time
	err  error

	// unanswered got the latest heartbeat, and has yet to say whether it is managed.
	unanswered holder
	answered   bool

	// The latest heartbeat.
	asked   holder
	request wire.Nonce
	askedAt time.Time
}

// inherit takes what a room's host says is left of its lease, or zero for none.
func inherit(left time.Duration, now time.Time) lease {
	if left <= 0 {
		return lease{}
	}
	return lease{ends: now.Add(min(left, wire.LeaseTime))}
}

// connected makes a heartbeat due.
func (l *lease) connected() { l.asked = holder{} }

func (l *lease) heartbeatDue() time.Time {
	if l.asked == (holder{}) {
		return time.Time{}
	}
	return l.askedAt.Add(heartbeatInterval)
}

func (l *lease) sent(to holder, request wire.Nonce, now time.Time) {
	l.asked, l.request, l.askedAt = to, request, now
	if !l.answered {
		l.unanswered = to
	}
}

// acknowledged counts from when the heartbeat was sent, so that a slow answer gains nothing.
func (l *lease) acknowledged(from holder, ack wire.HeartbeatAck, now time.Time) {
	if l.answered = true; l.check(now) != nil || !ack.Managed || from != l.asked || ack.Request != l.request || l.own != (holder{}) && l.own != from {
		return
	}
	want := wire.ProveLease(from.token, l.request)
	// A room's first lease needs no proof: the server has just admitted the token.
	if hmac.Equal(ack.Proof[:], want[:]) || l.ends.IsZero() {
		l.own, l.ends = from, l.askedAt.Add(wire.LeaseTime)
	}
}

// dependsOn returns the token whose refusal ends the room, if any. A server that
// refuses before its first answer may be a managed one.
func (l *lease) dependsOn() holder {
	if !l.answered && l.ends.IsZero() {
		return l.unanswered
	}
	return l.own
}

// refused ends the lease, because the server has refused its token.
func (l *lease) refused(cause error) {
	if l.err == nil {
		l.err = fmt.Errorf("%w: %w", ErrLeaseEnded, cause)
	}
}

// check returns why the room must close, which is final.
func (l *lease) check(now time.Time) error {
	if l.err == nil && !l.ends.IsZero() && !now.Before(l.ends) {
		l.err = errLapsed
	}
	return l.err
}
