// Package network says how roomlink reaches the outside: on which network
// stack, and under which rules. The zero Config suits nearly every game.
package network

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"time"
)

// Every outbound address passes one guard, which refuses with these errors.
var (
	// ErrForbidden reports an address that is not dialed: link-local, multicast,
	// unspecified, cloud metadata, or outside what Config permits.
	ErrForbidden = errors.New("address is not allowed")
	// ErrPlaintext reports a ws:// or http:// URL that leads to a public address.
	ErrPlaintext = errors.New("plaintext signaling to a public address is refused: use a wss:// URL")
)

// Config holds the settings that all outbound connections share.
type Config struct {
	// Stack carries the traffic. Nil means System.
	Stack Stack
	// TLS configures wss, https and turns connections. Nil trusts the system's roots.
	TLS *tls.Config
	// Loopback confines everything to this machine: nothing else is listened on,
	// gathered or dialed.
	Loopback bool
	// AllowPublicPlaintext permits ws:// to public addresses, where anyone on the
	// path can read and drop the signaling.
	AllowPublicPlaintext bool
}

// Stack is one machine's view of a network. Package roomtest supplies virtual
// ones. Implementations must be safe for concurrent use.
type Stack interface {
	// LookupNetIP resolves a name, as net.Resolver does.
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	// DialContext opens a stream, as net.Dialer does.
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	// ListenPacket opens a UDP socket, as net.ListenConfig does.
	ListenPacket(ctx context.Context, network, address string) (net.PacketConn, error)
	// Interfaces lists the interfaces that are up now.
	Interfaces() ([]Interface, error)
	// Now reads the machine's wall clock, which dates signed messages.
	Now() time.Time
}

// Interface is a network interface with its addresses.
type Interface struct {
	Name  string
	Addrs []netip.Addr
}

// System returns the operating system's stack.
func System() Stack { return system{net.DefaultResolver, &net.Dialer{}, &net.ListenConfig{}} }

type system struct {
	*net.Resolver
	*net.Dialer
	*net.ListenConfig
}

func (system) Now() time.Time { return time.Now() }

func (system) Interfaces() ([]Interface, error) {
	all, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var up []Interface
	for _, candidate := range all {
		addrs, err := candidate.Addrs()
		if err != nil || candidate.Flags&net.FlagUp == 0 {
			continue // It is down, or vanished while being listed.
		}
		found := Interface{Name: candidate.Name}
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				found.Addrs = append(found.Addrs, prefix.Addr())
			}
		}
		up = append(up, found)
	}
	return up, nil
}
