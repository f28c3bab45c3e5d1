// Package front holds the rules of the server's HTTP endpoints that every host
// shares: whom a limit counts, the refusals, and the TURN token endpoint. It
// does no I/O, and leaves out net/http, which would bloat the WebAssembly build.
package front

import (
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
)

const (
	// DefaultRateLimit is the requests a minute from one address, of each kind.
	DefaultRateLimit = 60
	// BusyRetry is the wait suggested to a client that finds a table full.
	BusyRetry = 10 * time.Second
	// MaxBacklogBytes bounds the frames that wait for one socket.
	MaxBacklogBytes = 4 * wire.MaxFrameBytes
	// ReasonSlowReader closes a socket that is too far behind.
	ReasonSlowReader = "slow-reader"
)

// The HTTP statuses of answers.
const (
	StatusOK              = 200
	StatusNoContent       = 204
	StatusBadRequest      = 400
	StatusForbidden       = 403
	StatusNotFound        = 404
	StatusConflict        = 409
	StatusTooLarge        = 413
	StatusUpgradeRequired = 426
	StatusTooManyRequests = 429
	StatusUnavailable     = 503
)

// Answer is an HTTP response. A check returns the zero Answer to let a request go on.
type Answer struct {
	Status int               `json:"status"`
	Header map[string]string `json:"headers"`
	Body   string            `json:"body,omitzero"`
}

// Later is a refusal with the first whole second after wait as Retry-After.
func Later(status int, wait time.Duration) Answer {
	return Answer{Status: status, Header: map[string]string{"Retry-After": RetryAfter(wait)}}
}

// RetryAfter returns that header's value: the first whole second after wait.
func RetryAfter(wait time.Duration) string { return strconv.Itoa(int(wait/time.Second) + 1) }

// Preflight returns the headers of a POST endpoint, and for any other method its
// status too. Refusals carry the headers as well, or a page could not tell them
// from a network failure. Pages of cookieOrigin, if not empty, may send cookies.
func Preflight(method, cookieOrigin string) Answer {
	header := map[string]string{
		"Access-Control-Allow-Origin":   "*",
		"Access-Control-Expose-Headers": "Date, Retry-After",
		"Cache-Control":                 "no-store",
	}
	if cookieOrigin != "" {
		header["Access-Control-Allow-Origin"] = cookieOrigin
		header["Access-Control-Allow-Credentials"] = "true"
		header["Vary"] = "Origin"
	}
	switch method {
	case "POST":
		return Answer{Header: header}
	case "OPTIONS":
		header["Access-Control-Allow-Methods"] = "POST"
		header["Access-Control-Allow-Headers"] = "Authorization, Content-Type"
		header["Access-Control-Max-Age"] = "86400"
		return Answer{Status: StatusNoContent, Header: header}
	default:
		return Answer{Status: StatusNotFound, Header: header}
	}
}

// ParseHost reads an IP address with or without a port.
func ParseHost(text string) netip.Addr {
	text = strings.TrimSpace(text)
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr().Unmap()
	}
	addr, _ := netip.ParseAddr(strings.Trim(text, "[]"))
	return addr.Unmap()
}

// Subscriber returns what limits count addr as: an IPv4 address, or an IPv6
// /64, since one subscriber holds a whole /64. Clients with no IP address, as
// on a Unix socket, share the zero prefix.
func Subscriber(addr netip.Addr) netip.Prefix {
	prefix, _ := addr.Prefix(min(addr.BitLen(), 64)) // The length always fits.
	return prefix
}
