package relay

import (
	"net/netip"
	"slices"

	"golang.org/x/time/rate"

	"github.com/roomlink/roomlink/internal/netguard"
)

const (
	// peersPerAddress is how many peers' bandwidth one address gets.
	peersPerAddress = 4
	// minBurst lets whole packets through the lowest cap.
	minBurst = 16 << 10
)

// policy says with whom a relay port may exchange packets, beside other relay ports.
type policy struct {
	// own are this machine's addresses. A packet to one would pass its firewall.
	own       []netip.Addr
	listening uint16
	allowed   []netip.Prefix
}

func (p policy) allows(peer netip.AddrPort) bool {
	class := netguard.Classify(peer.Addr())
	own := class == netguard.Loopback || slices.Contains(p.own, peer.Addr())
	switch {
	case class == netguard.Forbidden, own && peer.Port() == p.listening: // The latter would relay in circles.
		return false
	case class == netguard.Public && !own:
		return true
	}
	return slices.ContainsFunc(p.allowed, func(prefix netip.Prefix) bool { return prefix.Contains(peer.Addr()) })
}

// ledger counts what each peer, or each address, holds. An account lasts while
// it holds anything.
type ledger[K comparable] struct {
	limit, bandwidth int
	accounts         map[K]*account
}

type account struct {
	held  int
	bytes *rate.Limiter
}

func newLedger[K comparable](limit, bandwidth int) ledger[K] {
	return ledger[K]{limit, bandwidth, map[K]*account{}}
}

func (l ledger[K]) hasRoom(key K) bool {
	return l.accounts[key] == nil || l.accounts[key].held < l.limit
}

// take returns the limiter that all of key's holdings share.
func (l ledger[K]) take(key K) *rate.Limiter {
	if l.accounts[key] == nil {
		l.accounts[key] = &account{bytes: rate.NewLimiter(rate.Limit(l.bandwidth), max(l.bandwidth/4, minBurst))}
	}
	l.accounts[key].held++
	return l.accounts[key].bytes
}

func (l ledger[K]) release(key K) {
	if l.accounts[key].held--; l.accounts[key].held == 0 {
		delete(l.accounts, key)
	}
}
