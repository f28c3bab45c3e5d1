package relay

import (
	"context"
	"net/netip"
	"time"
)

// drainPoll is how soon Drain notices that the last allocation has gone.
const drainPoll = 50 * time.Millisecond

// Stats holds a relay's counts.
type Stats struct {
	// Allocations are held now.
	Allocations int
	// Bytes have passed a relay port since the start, in either direction.
	// Throttled counts the packets that a bandwidth cap has dropped.
	Bytes, Throttled uint64
}

// Stats returns the counts as they are now.
func (s *Server) Stats() Stats { return Stats{s.allocations(), s.bytes.Load(), s.throttled.Load()} }

// Drain refuses new allocations for good, and returns when the others have been
// released or ctx ends. They work until Close. Their refreshes are still granted,
// since a client that is refused one gives its allocation up with no other in hand.
func (s *Server) Drain(ctx context.Context) {
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()
	for ticks := time.Tick(drainPoll); s.allocations() > 0; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// Ban ends the allocations of the clients for which banned reports true, and
// refuses them new ones. It replaces the last call's function, which must be
// quick. An IPv6 client is given as the first address of its /64.
func (s *Server) Ban(banned func(netip.Addr) bool) {
	s.mu.Lock()
	s.banned = banned
	var ended []*port
	for _, p := range s.ports {
		if banned(p.holder.address.Addr()) {
			ended = append(ended, p)
		}
	}
	s.mu.Unlock()
	for _, p := range ended {
		_ = p.Close() // pion forgets an allocation whose port it cannot read.
	}
}
