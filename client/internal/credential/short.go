package credential

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

// headStart is each server's lead over the next, which often need not hear the code at all.
const headStart = 250 * time.Millisecond

// Resolve asks servers for the invite that a clean short code stands for.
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
			select {
			case <-time.After(time.Duration(i) * headStart):
			case <-ctx.Done():
			}
			found, err := k.resolveAt(ctx, short, server, config)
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

func (k *Keyring) resolveAt(ctx context.Context, short string, server session.Server, config network.Config) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	line, err := netguard.New(config).Line(server.Origin())
	if err != nil {
		return "", err
	}
	defer line.Close()
	query := url.Values{"shard": {strings.ToLower(short[:2])}}
	reply, err := k.redeem(ctx, line, server, query, wire.RedeemRequest{Short: short, WaitSec: firstWaitSec})
	if err == nil && reply.Invite == "" {
		err = errNoCodes
	}
	return reply.Invite, err
}
