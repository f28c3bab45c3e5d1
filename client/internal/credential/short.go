package credential

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/pause"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

const (
	// headStart is each server's lead over the next, which often need not hear the code at all.
	headStart = 250 * time.Millisecond
	// askInterval paces the requests to a server that answers without waiting.
	askInterval = time.Second
)

// Resolve asks servers for the invite that a clean short code stands for. It waits
// for the code's host until ctx ends, unless no server is worth asking again.
func (k *Keyring) Resolve(ctx context.Context, short string, servers []session.Server, config network.Config) (invite string, err error) {
	if len(servers) == 0 {
		return "", fmt.Errorf("%w (a short code does not say which server knows it)", dialer.ErrNoRoute)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		asking   sync.WaitGroup
		first    sync.Once
		outcomes = make([]dialer.Outcome, len(servers))
	)
	for i, server := range servers {
		asking.Go(func() {
			pause.For(ctx, time.Duration(i)*headStart)
			found, err := k.awaitAt(ctx, short, server, config)
			if outcomes[i] = (dialer.Outcome{Route: server.String(), Err: err}); err == nil {
				first.Do(func() { invite = found })
				cancel()
			}
		})
	}
	if asking.Wait(); invite == "" {
		return "", &dialer.Error{Outcomes: outcomes}
	}
	return invite, nil
}

// awaitAt asks one server again and again. If ctx ends, the error is its last answer.
func (k *Keyring) awaitAt(ctx context.Context, short string, server session.Server, config network.Config) (_ string, last error) {
	for {
		next := time.Now().Add(askInterval)
		invite, err := k.resolveAt(ctx, waiting(wire.RedeemRequest{Short: short}, errors.Is(last, errUnknownCode)), server, config)
		if err != nil && ctx.Err() != nil {
			return "", cmp.Or(last, err)
		}
		if limited, ok := errors.AsType[*session.RateLimitError](err); ok {
			next = next.Add(limited.RetryAfter)
		} else if !errors.Is(err, errUnknownCode) {
			return invite, err
		}
		last = err
		pause.For(ctx, time.Until(next))
	}
}

func (k *Keyring) resolveAt(ctx context.Context, request wire.RedeemRequest, server session.Server, config network.Config) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	line, err := netguard.New(config).Line(server.Origin())
	if err != nil {
		return "", err
	}
	defer line.Close()
	query := url.Values{"shard": {strings.ToLower(request.Short[:2])}}
	reply, err := k.redeem(ctx, line, server, query, request)
	if err == nil && reply.Invite == "" {
		err = errNoCodes
	}
	return reply.Invite, err
}
