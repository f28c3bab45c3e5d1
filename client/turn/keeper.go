package turn

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/roomlink/roomlink/client/session"
)

const (
	firstRetry = time.Second
	maxRetry   = 30 * time.Second
	// minRenewal keeps a very short lifetime from becoming a busy loop.
	minRenewal = 2 * time.Second
)

// ErrPending is a Keeper's error until its first request has ended.
var ErrPending = errors.New("TURN token has not arrived yet")

// Keeper holds a current token. It renews after about two thirds of the
// lifetime and retries failures with backoff, one request at a time.
type Keeper struct {
	stop  context.CancelFunc
	retry chan struct{}
	done  chan struct{}

	mu    sync.Mutex
	token Token
	err   error
}

// Keep starts fetching and returns at once. Changed, if not nil, is called
// after each request. It must not block.
func Keep(config Config, changed func()) *Keeper {
	ctx, stop := context.WithCancel(context.Background())
	k := &Keeper{stop: stop, retry: make(chan struct{}, 1), done: make(chan struct{}), err: ErrPending}
	go k.run(ctx, config, changed)
	return k
}

// Token returns the latest token, and why the latest request failed if it did.
// A token stays usable through failed renewals, until it expires.
func (k *Keeper) Token() (Token, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.token, k.err
}

// Renew asks again now, as when the server is back, perhaps with a new secret.
// It does nothing during the first request, or after a rate limit.
func (k *Keeper) Renew() {
	if _, err := k.Token(); !errors.Is(err, ErrPending) && !errors.Is(err, session.ErrRateLimited) {
		select {
		case k.retry <- struct{}{}:
		default:
		}
	}
}

// Close stops renewing, and returns when no request is in flight.
func (k *Keeper) Close() {
	k.stop()
	<-k.done
}

func (k *Keeper) run(ctx context.Context, config Config, changed func()) {
	defer close(k.done)
	for backoff := firstRetry; ; {
		token, err := Fetch(ctx, config)
		if ctx.Err() != nil {
			return
		}
		wait := backoff
		k.mu.Lock()
		if k.err = err; err == nil {
			k.token, wait, backoff = token, max(time.Until(token.expires)*3/5, minRenewal), firstRetry
		} else {
			backoff = min(2*backoff, maxRetry)
		}
		k.mu.Unlock()
		if changed != nil {
			changed()
		}
		if limited, ok := errors.AsType[*session.RateLimitError](err); ok {
			wait = max(wait, limited.RetryAfter)
		}
		var due <-chan time.Time // Never, if the server has no relay.
		if !errors.Is(err, ErrNotOffered) {
			due = time.After(wait + rand.N(wait/5))
		}
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-k.retry:
		}
	}
}
