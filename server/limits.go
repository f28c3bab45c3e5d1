package server

import (
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/roomlink/roomlink/server/internal/front"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

const maxAddresses = 65536

// caller is what limits are counted by: a valid token, or else an address.
type caller struct {
	address netip.Prefix
	token   TokenID
	proxy   bool // It speaks for many, who are counted once it has named them.
}

// LogValue implements slog.LogValuer.
func (c caller) LogValue() slog.Value {
	if c.token != (TokenID{}) {
		return slog.StringValue("token " + c.token.String())
	}
	return slog.StringValue(c.address.String())
}

func (s *Server) caller(r *http.Request) caller {
	return caller{address: clientAddress(r, &s.config)}
}

// clientAddress returns what limits count the request by. It follows
// X-Forwarded-For from its end for as long as a trusted proxy wrote the entry.
// The client wrote any before that.
func clientAddress(r *http.Request, config *Config) netip.Prefix {
	addr, hops := front.ParseHost(r.RemoteAddr), strings.Join(r.Header.Values("X-Forwarded-For"), ",")
	for nearest := true; config.trusts(addr, nearest); nearest = false {
		comma := strings.LastIndexByte(hops, ',')
		forwarded := front.ParseHost(hops[comma+1:])
		if !forwarded.IsValid() {
			break
		}
		addr, hops = forwarded, hops[:max(comma, 0)]
	}
	return front.Subscriber(addr)
}

// rateLimit counts requests by address. When its table is full it forgets the
// address least recently seen, so filling it keeps nobody out.
type rateLimit struct {
	perMinute int

	mu      sync.Mutex
	windows *simplelru.LRU[caller, reducer.Window]
}

func newRateLimit(perMinute int) *rateLimit {
	windows, _ := simplelru.NewLRU[caller, reducer.Window](maxAddresses, nil) // It fails only for a size below one.
	return &rateLimit{perMinute: perMinute, windows: windows}
}

// allow counts a request, or says how long the address must wait.
func (l *rateLimit) allow(from caller, now time.Time) (wait time.Duration, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	window, _ := l.windows.Get(from)
	ok = window.Allow(now, l.perMinute)
	l.windows.Add(from, window)
	return window.Remaining(now), ok
}

// spent reports whether allow would refuse, without counting.
func (l *rateLimit) spent(from caller, now time.Time) (wait time.Duration, spent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	window, _ := l.windows.Peek(from)
	spent = !window.Allow(now, l.perMinute)
	return window.Remaining(now), spent
}

// refund takes back a request that was counted at a time, if that minute still runs.
func (l *rateLimit) refund(from caller, counted time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if window, _ := l.windows.Peek(from); window.Count > 0 && !counted.Before(window.Start) {
		window.Count--
		l.windows.Add(from, window)
	}
}

// knows reports whether from has been counted, and not yet forgotten.
func (l *rateLimit) knows(from caller) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.windows.Contains(from)
}

// refuseFor answers with the first whole second after wait as Retry-After.
func refuseFor(w http.ResponseWriter, status int, wait time.Duration) {
	writeAnswer(w, front.Later(status, wait))
}

// places bounds a table that all addresses share. Anyone may take from the
// first half. The second is kept for addresses that hold under 1/256 of the
// table, so it takes over a hundred of them to fill it.
type places struct {
	limit, share, taken int
	perAddress          int // A bound that holds in the first half too.
	held                map[caller]int
}

func newPlaces(limit int) *places {
	return &places{limit: limit, share: max(limit/256, 1), perAddress: limit, held: map[caller]int{}}
}

func (p *places) take(from caller) bool {
	greedy := p.taken >= p.limit/2 && p.held[from] >= p.share || from.token == TokenID{} && p.held[from] >= p.perAddress
	if p.taken >= p.limit || greedy && !from.proxy {
		return false
	}
	p.taken++
	p.held[from]++
	return true
}

func (p *places) release(from caller) {
	p.taken--
	if p.held[from]--; p.held[from] == 0 {
		delete(p.held, from)
	}
}
