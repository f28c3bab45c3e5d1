package netguard

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/roomlink/roomlink/network"
)

const (
	// maxAddresses bounds how many of a name's addresses are tried.
	maxAddresses = 8
	// nextAddressDelay is the head start of each address over the next (RFC 8305).
	nextAddressDelay = 250 * time.Millisecond
)

// Guard applies a network.Config to outbound connections.
type Guard struct {
	config     network.Config
	publicOnly bool
}

// New returns the guard for config.
func New(config network.Config) Guard {
	if config.Stack == nil {
		config.Stack = network.System()
	}
	return Guard{config: config}
}

// PublicOnly returns a guard that also refuses loopback and private addresses.
// It is for addresses that a stranger chose.
func (g Guard) PublicOnly() Guard {
	g.publicOnly = true
	return g
}

// Stack returns the unguarded stack, for listening and for the clock.
func (g Guard) Stack() network.Stack { return g.config.Stack }

// Confined reports whether traffic must stay on loopback.
func (g Guard) Confined() bool { return g.config.Loopback }

// TLSConfig returns a fresh client configuration for serverName.
func (g Guard) TLSConfig(serverName string) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if g.config.TLS != nil {
		config = g.config.TLS.Clone()
	}
	if config.ServerName == "" {
		config.ServerName = serverName
	}
	return config
}

// Check reports whether addr may be sent to. Plaintext says that the traffic
// is unencrypted signaling.
func (g Guard) Check(addr netip.Addr, plaintext bool) error {
	switch class := Classify(addr); {
	case class == Forbidden:
		return fmt.Errorf("%w: %s is link-local, multicast, unspecified or a metadata service", network.ErrForbidden, addr)
	case class == Public && plaintext && !g.config.AllowPublicPlaintext:
		return network.ErrPlaintext
	case class != Loopback && g.config.Loopback:
		return fmt.Errorf("%w: %s is not on loopback, to which this client is confined", network.ErrForbidden, addr)
	case class != Public && g.publicOnly:
		return fmt.Errorf("%w: %s is private, and was named by a stranger", network.ErrForbidden, addr)
	}
	return nil
}

// Resolve looks host up once and returns its addresses that pass Check, or
// else the first refusal.
func (g Guard) Resolve(ctx context.Context, host string, plaintext bool) ([]netip.Addr, error) {
	found, err := g.lookup(ctx, host)
	if err != nil {
		return nil, err
	}
	var allowed []netip.Addr
	for _, addr := range found {
		if g.Check(addr, plaintext) == nil && len(allowed) < maxAddresses {
			allowed = append(allowed, addr.Unmap())
		}
	}
	if len(allowed) == 0 {
		return nil, g.Check(found[0].Unmap(), plaintext)
	}
	return allowed, nil
}

// lookup returns at least one address, or an error.
func (g Guard) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if literal, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{literal}, nil
	}
	found, err := g.config.Stack.LookupNetIP(ctx, "ip", host)
	if err == nil && len(found) == 0 {
		err = &net.DNSError{Err: "no addresses", Name: host, IsNotFound: true}
	}
	return found, err
}

// Dial opens a TCP connection to host:port. It dials the very addresses that
// it checked, so a second DNS answer cannot redirect it.
func (g Guard) Dial(ctx context.Context, address string, plaintext bool) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("port %q is not a number up to 65535", portText)
	}
	addrs, err := g.Resolve(ctx, host, plaintext)
	if err != nil {
		return nil, err
	}
	return Race(ctx, len(addrs), nextAddressDelay, func(ctx context.Context, i int) (net.Conn, error) {
		return g.config.Stack.DialContext(ctx, "tcp", netip.AddrPortFrom(addrs[i], uint16(port)).String())
	})
}

// Secure runs a TLS handshake with serverName over conn, and closes conn if that fails.
func (g Guard) Secure(ctx context.Context, conn net.Conn, serverName string) (net.Conn, error) {
	config := g.TLSConfig(serverName)
	config.NextProtos = nil // A shared configuration may offer HTTP/2.
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secured, nil
}
