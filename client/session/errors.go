package session

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

// Why signaling failed. Test for them with errors.Is.
var (
	ErrInvalidServer = errors.New("invalid server URL")
	ErrUnreachable   = errors.New("server is unreachable: check its URL, and that it is running")
	ErrRateLimited   = errors.New("server's limit on connections per minute from this address is reached: wait, or have its RATE_LIMIT_PER_MIN raised")
	ErrRoomFull      = errors.New("room is full: wait for a player to leave")
	ErrClock         = errors.New("check this machine's clock, which must be within 30 s of the other side's")
	ErrSuperseded    = errors.New("the same key registered on another connection")
	ErrBarred        = errors.New("server's operator refuses this connection: ask the operator, or use another server")
	ErrOffline       = errors.New("signaling is offline")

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

// shutdownError is an ErrUnreachable without its advice, since the URL was right.
type shutdownError struct{}

func (shutdownError) Error() string { return "server has shut down" }
func (shutdownError) Unwrap() error { return ErrUnreachable }

// refusals gives the error for a server's code or close reason.
var refusals = map[wire.Code]error{
	wire.CodeRoomFull:         ErrRoomFull,
	wire.CodeRegisterRejected: fmt.Errorf("server rejected the registration: %w", ErrClock),
	wire.CodeSuperseded:       ErrSuperseded,
}

func upgradeError(response *http.Response, err error) error {
	err = netguard.WithoutURL(err)
	switch {
	case errors.Is(err, network.ErrForbidden), errors.Is(err, network.ErrPlaintext):
		return err
	case response == nil:
		return fmt.Errorf("%w (%w)", ErrUnreachable, paste.PrintableError(err))
	case response.StatusCode == http.StatusTooManyRequests:
		return &RateLimitError{RetryAfter: retryAfter(response)}
	}
	return fmt.Errorf("%w (it answered HTTP %d %s, and no valid WebSocket upgrade)", ErrUnreachable, response.StatusCode, http.StatusText(response.StatusCode))
}

// retryAfter is zero if the response names no time.
func retryAfter(response *http.Response) time.Duration {
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return time.Duration(seconds) * time.Second
}
