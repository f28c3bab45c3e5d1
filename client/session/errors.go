package session

import (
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
)

// RateLimitError is an ErrRateLimited that says how long to wait.
type RateLimitError struct {
	// RetryAfter is zero if the server did not say.
	RetryAfter time.Duration
}

func (e *RateLimitError) Error() string {
	if e.RetryAfter == 0 {
		return ErrRateLimited.Error()
	}
	return fmt.Sprintf("%v (retry in %v)", ErrRateLimited, e.RetryAfter)
}

// Unwrap returns ErrRateLimited.
func (e *RateLimitError) Unwrap() error { return ErrRateLimited }
