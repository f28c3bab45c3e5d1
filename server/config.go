package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/front"
)

// Config holds a server's settings. The zero Config is a working server that
// offers no TURN.
type Config struct {
	// RateLimitPerMin is how many connections one address or token holder may open
	// in a minute, and separately how many TURN tokens, redemptions and refusals
	// it may get. Zero means 60.
	RateLimitPerMin int
	// PeerTimeout drops a peer that has sent no pong for this long. Pings go out
	// every third of it. Zero means 90 seconds.
	PeerTimeout time.Duration
	// MaxConnections bounds the open WebSockets. Once half are in use, an
	// address that holds 1/256 of them gets no more. Zero means 65,536.
	MaxConnections int
	// MaxPerAddress bounds the open WebSockets of one address, even on an empty
	// server. Token holders are exempt. Zero means no such bound.
	MaxPerAddress int
	// TrustProxy takes the client's address from the last entry of
	// X-Forwarded-For. Set it only if every request passes one proxy that
	// appends to that header.
	TrustProxy bool
	// Proxies are the only addresses whose X-Forwarded-For entries are believed,
	// unless TrustProxy is set too. The client is the nearest hop outside them.
	Proxies []netip.Prefix
	// TURNSecret is the secret shared with the TURN servers. Tokens are offered
	// only if both it and TURNURLs are set.
	TURNSecret string
	// TURNURLs are the servers that tokens name. Entries are trimmed, and those
	// that are not turn: or turns: URLs are ignored.
	TURNURLs []string
	// Private, if set, admits only holders of a token and their guests.
	Private *Private
	// Logger gets no SDP, proof or credential. Nil logs nothing.
	Logger *slog.Logger
	// Now reads the clock that judges signed times. Nil means time.Now.
	Now func() time.Time
}

// trusts reports whether hop is a proxy. The nearest hop is the socket's far end.
func (c *Config) trusts(hop netip.Addr, nearest bool) bool {
	return nearest && c.TrustProxy || slices.ContainsFunc(c.Proxies, func(proxy netip.Prefix) bool { return proxy.Contains(hop) })
}

// resolve checks c and fills in its defaults.
func (c Config) resolve() (Config, error) {
	if c.RateLimitPerMin < 0 || c.PeerTimeout < 0 || c.MaxConnections < 0 || c.MaxPerAddress < 0 {
		return Config{}, errors.New("server: RateLimitPerMin, PeerTimeout, MaxConnections and MaxPerAddress must not be negative")
	}
	c.RateLimitPerMin = cmp.Or(c.RateLimitPerMin, front.DefaultRateLimit)
	c.PeerTimeout = cmp.Or(c.PeerTimeout, 90*time.Second)
	c.MaxConnections = cmp.Or(c.MaxConnections, 65536)
	c.MaxPerAddress = cmp.Or(c.MaxPerAddress, math.MaxInt)
	c.Proxies = slices.Clone(c.Proxies)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Private != nil {
		var err error
		if c.Private, err = c.Private.resolve(); err != nil {
			return Config{}, err
		}
	}

	var urls []string
	for _, url := range c.TURNURLs {
		if url = strings.TrimSpace(url); strings.HasPrefix(url, "turn:") || strings.HasPrefix(url, "turns:") {
			urls = append(urls, url)
		}
	}
	if err := wire.CheckTURNURLs(urls); len(urls) > 0 && err != nil {
		return Config{}, fmt.Errorf("server: TURNURLs: %w", err)
	}
	c.TURNURLs = urls
	return c, nil
}
