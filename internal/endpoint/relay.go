package endpoint

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/internal/endpoint/turnconn"
	"github.com/roomlink/roomlink/internal/netguard"
)

const (
	// relayIdle is how long an unused allocation is kept. A link that depends on
	// it sends a keepalive every 2 s.
	relayIdle    = 10 * time.Second
	relayTimeout = 8 * time.Second
	relayRetry   = 2 * time.Second
	// refreshPatience, plus two round trips, is how long a refresh may go
	// unanswered before a new allocation races it.
	refreshPatience = 600 * time.Millisecond
)

// relayState is the endpoint's one allocation and the goroutine that keeps it.
type relayState struct {
	current atomic.Pointer[allocation]
	used    atomic.Bool // a link has sent on a relay slot, or tried to
	// The rest is guarded by Endpoint.gathering.
	servers  []ice.Server // the latest that any snapshot had
	neededAt time.Time
	doubts   chan struct{} // nil unless keepRelay is running
	abandon  func()        // ends the latest attempt at a first allocation
	err      error
}

// doubt has keepRelay, if it is running, renew the allocation at once.
func (r *relayState) doubt() {
	select {
	case r.doubts <- struct{}{}:
	default:
	}
}

// RelayErr returns why the last attempt at an allocation failed, or nil.
func (e *Endpoint) RelayErr() error {
	e.gathering.Lock()
	defer e.gathering.Unlock()
	return e.relay.err
}

func (e *Endpoint) relayServers() []ice.Server {
	e.gathering.Lock()
	defer e.gathering.Unlock()
	return e.relay.servers
}

// latestCredentials follows server through the renewals of its token.
func (e *Endpoint) latestCredentials(server ice.Server) turnconn.Credentials {
	servers := e.relayServers()
	if i := slices.IndexFunc(servers, func(s ice.Server) bool { return s.URL == server.URL }); i >= 0 && !slices.Contains(servers, server) {
		server = servers[i]
	}
	return turnconn.Credentials{Username: server.Username, Password: server.Credential}
}

// noteRelays reports whether snapshot has TURN servers, and keeps them. The
// caller holds e.gathering.
func (e *Endpoint) noteRelays(snapshot ice.Snapshot) bool {
	servers := slices.DeleteFunc(snapshot.Servers(), func(server ice.Server) bool { return !server.IsRelay() })
	if len(servers) == 0 {
		return false
	}
	if !slices.Equal(servers, e.relay.servers) && e.relay.abandon != nil {
		e.relay.abandon() // A silent server must not hold up the token's.
		e.relay.doubt()   // New credentials may come from a server that has restarted.
	}
	e.relay.servers = servers
	return true
}

// needRelay makes sure that an allocation exists or is on its way. The caller
// holds e.gathering.
func (e *Endpoint) needRelay(doubt bool) {
	e.relay.neededAt = time.Now()
	if e.relay.doubts == nil {
		doubts := make(chan struct{}, 1)
		e.relay.doubts = doubts
		e.workers.Go(func() { e.keepRelay(doubts) })
	} else if doubt {
		e.relay.doubt()
	}
}

// keepRelay allocates, refreshes and replaces, for as long as there is a need.
func (e *Endpoint) keepRelay(doubts <-chan struct{}) {
	ticker := time.NewTicker(relayIdle / 4)
	defer ticker.Stop()
	var (
		held    *allocation
		renewAt time.Time
	)
	for e.relayNeeded() {
		if !time.Now().Before(renewAt) {
			pause := turnconn.RefreshInterval
			if held = e.renew(held); held == nil {
				pause = relayRetry
			}
			renewAt = time.Now().Add(pause)
		}
		var broken <-chan struct{}
		if held != nil {
			broken = held.Broken()
		}
		select {
		case <-e.life.Done():
		case <-ticker.C:
		case <-doubts:
			renewAt = time.Time{}
		case <-broken:
			renewAt = time.Time{}
		}
	}
	if held != nil {
		_ = held.Close()
	}
}

// relayNeeded ends keepRelay's turn when it reports false.
func (e *Endpoint) relayNeeded() bool {
	e.gathering.Lock()
	defer e.gathering.Unlock()
	if e.relay.used.Swap(false) {
		e.relay.neededAt = time.Now()
	}
	if e.life.Err() == nil && time.Since(e.relay.neededAt) < relayIdle {
		return true
	}
	e.relay.doubts = nil
	e.relay.current.Store(nil)
	return false
}

// allocateAnew starts over whenever the servers change under it.
func (e *Endpoint) allocateAnew() (*allocation, error) {
	for {
		ctx, cancel := context.WithTimeout(e.life, relayTimeout)
		e.gathering.Lock()
		e.relay.abandon = cancel
		e.gathering.Unlock()
		allocated, err := e.allocateFirst(ctx)
		abandoned := errors.Is(ctx.Err(), context.Canceled) && e.life.Err() == nil
		if cancel(); err == nil || !abandoned {
			return allocated, err
		}
	}
}

// renew returns held if its server still honours it, or else a new allocation,
// or nil. Held stays in use meanwhile, as silence may be a passing outage.
func (e *Endpoint) renew(held *allocation) *allocation {
	var (
		next *allocation
		err  error
	)
	if held == nil {
		next, err = e.allocateAnew()
	} else {
		ctx, cancel := context.WithTimeout(e.life, relayTimeout)
		defer cancel()
		next, err = netguard.Race(ctx, 2, refreshPatience+2*held.RTT(), func(ctx context.Context, i int) (*allocation, error) {
			if i == 0 {
				return held, held.Refresh(ctx)
			}
			return e.allocateFirst(ctx)
		})
	}
	e.gathering.Lock()
	e.relay.err = err
	e.gathering.Unlock()
	if err != nil {
		e.config.Log.Debug("no relay", "err", err)
	}
	if next == held {
		return held
	}
	e.relay.current.Store(next)
	if held != nil {
		_ = held.Close()
	}
	if next != nil {
		e.candidatesChanged()
	}
	return next
}
