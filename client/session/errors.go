package session

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Why signaling failed. Test for them with errors.Is.
var (
	ErrBadServer   = errors.New("invalid server URL")
	ErrUnreachable = errors.New("server is unreachable: check its URL, and that it is running")
	ErrRateLimited = errors.New("server's limit on connections per minute from this address is reached: wait, or have its RATE_LIMIT_PER_MIN raised")
	ErrRoomFull    = errors.New("room is full: wait for a player to leave")
	ErrClock       = errors.New("check this machine's clock, which must be within 30 s of the other side's")
	ErrSuperseded  = errors.New("the same key registered on another connection")
	ErrBarred      = errors.New("server's operator refuses this connection: ask the operator, or use another server")
	ErrOffline     = errors.New("signaling is offline")

	// ErrTooManyFailures comes in a RateLimitError, and so is an ErrRateLimited too.
	ErrTooManyFailures = errors.New("too many unknown or expired codes were tried from this address: check the code, and wait up to a minute")
)

// RateLimitError is an ErrRateLimited that says how long to wait.
type RateLimitError struct {
	// RetryAfter is zero if the server did not say.
	RetryAfter time.Duration

	cause error // Nil for the limit on connections.
}

func (e *RateLimitError) Error() string {
	if e.RetryAfter == 0 {
		return e.Unwrap().Error()
	}
	return fmt.Sprintf("%v (retry in %v)", e.Unwrap(), e.RetryAfter)
}

// Unwrap returns the limit that was reached.
func (e *RateLimitError) Unwrap() error { return cmp.Or(e.cause, ErrRateLimited) }

// Is matches ErrRateLimited, whatever the limit.
func (*RateLimitError) Is(target error) bool { return target == ErrRateLimited }
