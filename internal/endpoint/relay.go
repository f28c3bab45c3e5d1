package endpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/internal/netguard"
)

const (
	// relayIdle is how long an unused allocation is kept. A link that depends on
	// it sends a keepalive every 2 s.
	relayIdle = 10 * time.Second
	// relayHeadStart is each TURN URL's lead over the next.
	relayHeadStart = 200 * time.Millisecond
	relayTimeout   = 10 * time.Second
)

// relayState is the endpoint's one allocation and the goroutine that keeps it.
type relayState struct {
	current atomic.Pointer[allocation]
	// The rest is guarded by Endpoint.gathering.
	servers  []ice.Server
	neededAt time.Time
	doubts   chan struct{} // nil unless keepRelay is running
	err      error
}

// RelayErr returns why the last attempt at an allocation failed, or nil.
func (e *Endpoint) RelayErr() error {
	e.gathering.Lock()
	defer e.gathering.Unlock()
	return e.relay.err
}

// needRelay makes sure that an allocation exists or is on its way. The caller
// holds e.gathering.
func (e *Endpoint) needRelay(servers []ice.Server, doubt bool) {
	if len(servers) == 0 {
		return
	}
	e.relay.servers, e.relay.neededAt = servers, time.Now()
	if e.relay.doubts == nil {
		doubts := make(chan struct{}, 1)
		e.relay.doubts = doubts
		e.workers.Go(func() { e.keepRelay(doubts) })
	} else if doubt {
		select {
		case e.relay.doubts <- struct{}{}:
		default:
		}
	}
}

// keepRelay allocates, and allocates again, for as long as there is a need.
func (e *Endpoint) keepRelay(doubts <-chan struct{}) {
	for {
		e.gathering.Lock()
		servers := e.relay.servers
		needed := e.life.Err() == nil && time.Since(e.relay.neededAt) < relayIdle
		if !needed {
			e.relay.doubts = nil
		}
		e.gathering.Unlock()
		if !needed {
			return
		}
		allocation, err := e.allocateFirst(servers)
		e.gathering.Lock()
		e.relay.err = err
		e.gathering.Unlock()
		if err != nil {
			e.config.Log.Debug("no relay", "err", err)
			select {
			case <-e.life.Done():
			case <-time.After(relayIdle / 5):
			}
			continue
		}
		e.relay.current.Store(allocation)
		e.candidatesChanged()
		e.holdRelay(allocation, doubts)
		e.relay.current.Store(nil)
		_ = allocation.Close()
	}
}

// holdRelay returns when allocation is idle or dead. Some servers stop
// refreshing an allocation once its credentials expire, and say so only if asked.
func (e *Endpoint) holdRelay(allocation *allocation, doubts <-chan struct{}) {
	ticker := time.NewTicker(relayIdle / 2)
	defer ticker.Stop()
	for {
		select {
		case <-e.life.Done():
			return
		case <-doubts:
			if !allocation.alive(e.life) {
				return
			}
		case <-allocation.broken:
			return
		case <-ticker.C:
			e.gathering.Lock()
			if allocation.used.Swap(false) {
				e.relay.neededAt = time.Now()
			}
			idle := time.Since(e.relay.neededAt) >= relayIdle
			e.gathering.Unlock()
			if idle {
				return
			}
		}
	}
}

// allocateFirst races the servers, those over UDP first.
func (e *Endpoint) allocateFirst(servers []ice.Server) (*allocation, error) {
	ctx, cancel := context.WithTimeout(e.life, relayTimeout)
	defer cancel()
	overTCP := func(server ice.Server) int {
		return strings.Count(server.URL, "transport=tcp") + 2*strings.Count(server.URL, "turns:")
	}
	servers = slices.SortedStableFunc(slices.Values(servers), func(a, b ice.Server) int { return overTCP(a) - overTCP(b) })
	errs := make([]error, len(servers))
	won, err := netguard.Race(ctx, len(servers), relayHeadStart, func(ctx context.Context, i int) (*allocation, error) {
		allocation, err := e.allocate(ctx, servers[i])
		if err != nil {
			errs[i] = fmt.Errorf("%v: %w", servers[i], err)
		}
		return allocation, err
	})
	if err != nil {
		return nil, errors.Join(errs...)
	}
	return won, nil
}
