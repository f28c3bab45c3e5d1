package server

import (
	"log/slog"
	"net/http"
	"net/netip"
	"strings"

	"github.com/roomlink/roomlink/server/internal/front"
)

// caller is what limits are counted by: a valid token, or else an address.
type caller struct {
	address netip.Prefix
	token   TokenID
	proxy   bool // It speaks for many, who are counted once it has named them.
}

func (c caller) holder() bool { return c.token != TokenID{} }

// LogValue implements slog.LogValuer.
func (c caller) LogValue() slog.Value {
	if c.holder() {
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
