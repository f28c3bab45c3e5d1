package server

import (
	"math"
	"net"
	"net/http"
	"sync"

	"github.com/roomlink/roomlink/server/internal/front"
)

// spareArrivals leaves a full server connections on which to say that it is full.
const spareArrivals = 64

// arrivals holds the connections that are not WebSockets, or not yet.
type arrivals struct {
	mu     sync.Mutex
	places *places
	from   map[net.Conn]caller
}

func newArrivals(config Config) *arrivals {
	spare := func(limit int) int { return min(limit, math.MaxInt-spareArrivals) + spareArrivals }
	places := newPlaces(spare(config.MaxConnections))
	places.perAddress, places.share = spare(config.MaxPerAddress), max(places.share, spareArrivals)
	return &arrivals{places: places, from: map[net.Conn]caller{}}
}

// ConnState is for http.Server.ConnState. It extends MaxConnections and
// MaxPerAddress, with 64 to spare, to the connections that are not WebSockets:
// those that are silent, in a TLS handshake or between requests. One over the
// limit is closed. A trusted proxy is held only to the total.
func (s *Server) ConnState(conn net.Conn, state http.ConnState) {
	a := s.arrivals
	a.mu.Lock()
	defer a.mu.Unlock()
	switch from, held := a.from[conn]; {
	case state == http.StateNew:
		addr := front.ParseHost(conn.RemoteAddr().String())
		from = caller{address: front.Subscriber(addr), proxy: s.config.trusts(addr, true)}
		if a.places.take(from) {
			a.from[conn] = from
		} else {
			s.counts.turnaways.Add(1)
			_ = conn.Close() // Nothing has been said on it, so this does not wait.
		}
	case held && (state == http.StateHijacked || state == http.StateClosed):
		delete(a.from, conn)
		a.places.release(from)
	}
}
