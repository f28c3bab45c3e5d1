package relay

import (
	"errors"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/time/rate"

	"github.com/roomlink/roomlink/server/internal/front"
)

const (
	// peersPerAddress is how many peers' bandwidth one address gets.
	peersPerAddress = 4
	// minBurst lets whole packets through the lowest cap.
	minBurst = 16 << 10
)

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

// holder is whose quotas an allocation counts against. pion carries it as text,
// the user id.
type holder struct {
	peer    string
	address netip.Prefix
}

func (h holder) String() string { return h.address.String() + " " + h.peer }

func parseHolder(userID string) (holder, error) {
	prefix, peer, _ := strings.Cut(userID, " ")
	address, err := netip.ParsePrefix(prefix)
	if err != nil {
		return holder{}, errors.New("ports are not reserved ahead of an allocation")
	}
	return holder{peer, address}, nil
}

func (s *Server) hasQuota(userID, _ string, _ net.Addr) bool {
	h, err := parseHolder(userID)
	s.mu.RLock()
	defer s.mu.RUnlock()
	return err == nil && s.hasRoomFor(h)
}

func (s *Server) hasRoomFor(h holder) bool {
	if s.draining || s.banned != nil && s.banned(h.address.Addr()) {
		return false
	}
	return s.peers.hasRoom(h.peer) && s.addresses.hasRoom(h.address)
}

func subscriberOf(addr net.Addr) netip.Prefix { return front.Subscriber(addrPortOf(addr).Addr()) }
