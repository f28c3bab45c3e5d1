package relay

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/network"
)

const (
	defaultPortMin    = 49152
	defaultPortMax    = 65535
	defaultPerPeer    = 64
	defaultPerAddress = 128
	defaultBandwidth  = 2_000_000
)

// ErrNoPublicAddr reports a machine that cannot tell at which address players
// reach it, as in a container or behind a cloud provider's NAT.
var ErrNoPublicAddr = errors.New("this machine has no public address of its own")

// Config describes a relay. Secret and Packets are required.
type Config struct {
	// Secret is the signaling server's TURNSecret.
	Secret string
	// Packets serves STUN and TURN over UDP. Relay ports are bound to its address.
	Packets net.PacketConn
	// Streams serve TURN over TCP, or over TLS if made by tls.NewListener.
	Streams []net.Listener

	// PublicAddrs are where players reach the relay ports, at most one address of
	// each IP version. Empty means the address of Packets, or if that is a
	// wildcard, the public addresses of the machine's interfaces.
	PublicAddrs []netip.Addr
	// PortMin and PortMax bound the relay ports, and with them the allocations.
	// Zero for both means 49152 to 65535.
	PortMin, PortMax uint16
	// AllowPeers opens private ranges, loopback or this machine's other ports as
	// destinations. Link-local, broadcast and cloud metadata addresses stay closed.
	AllowPeers []netip.Prefix

	// PerPeer bounds the allocations of one peer id. A player takes one for each
	// room, and a browser some for each link. Zero means 64.
	PerPeer int
	// PerAddress bounds the allocations, and separately the TCP connections, of
	// one IPv4 address or IPv6 /64. Zero means 128.
	PerAddress int
	// Bandwidth caps one peer id, in bytes a second for both directions together.
	// All peers at one address share four times as much. Zero means 2,000,000.
	Bandwidth int

	// Stack opens the relay ports and reads the clock. Nil means network.System.
	Stack network.Stack
	// Logger gets no credential. Nil logs nothing.
	Logger *slog.Logger
}

// resolve checks c and fills in its defaults, all but PublicAddrs.
func (c Config) resolve() (Config, error) {
	if c.PortMin == 0 && c.PortMax == 0 {
		c.PortMin, c.PortMax = defaultPortMin, defaultPortMax
	}
	switch {
	case c.Secret == "" || c.Packets == nil:
		return c, errors.New("relay: Secret and Packets are required")
	case c.PortMin == 0 || c.PortMin > c.PortMax:
		return c, fmt.Errorf("relay: ports %d to %d are not a range", c.PortMin, c.PortMax)
	case min(c.PerPeer, c.PerAddress, c.Bandwidth) < 0:
		return c, errors.New("relay: PerPeer, PerAddress and Bandwidth must not be negative")
	}
	c.PerPeer = cmp.Or(c.PerPeer, defaultPerPeer)
	c.PerAddress = cmp.Or(c.PerAddress, defaultPerAddress)
	c.Bandwidth = cmp.Or(c.Bandwidth, defaultBandwidth)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Stack == nil {
		c.Stack = network.System()
	}
	return c, nil
}

// publicAddrs returns the addresses to hand out, IPv4 first. Own are the machine's.
func publicAddrs(given []netip.Addr, bound netip.Addr, own []netip.Addr) ([]netip.Addr, error) {
	addrs := slices.Clone(given)
	if len(addrs) == 0 && !bound.IsUnspecified() {
		addrs = append(addrs, bound)
	}
	if len(addrs) == 0 {
		addrs = slices.DeleteFunc(slices.Clone(own), func(addr netip.Addr) bool { return netguard.Classify(addr) != netguard.Public })
	}
	for i, addr := range addrs {
		if addrs[i] = addr.Unmap(); netguard.Classify(addr) == netguard.Forbidden {
			return nil, fmt.Errorf("relay: players cannot reach %v", addr)
		}
	}
	slices.SortStableFunc(addrs, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	addrs = slices.CompactFunc(addrs, func(a, b netip.Addr) bool { return a.BitLen() == b.BitLen() })
	switch {
	case len(addrs) == 0:
		return nil, fmt.Errorf("relay: %w", ErrNoPublicAddr)
	case len(addrs) < len(given):
		return nil, errors.New("relay: there is more than one public address of an IP version")
	case !bound.IsUnspecified() && (len(addrs) > 1 || addrs[0].Is4() != bound.Is4()):
		return nil, fmt.Errorf("relay: listening on %v cannot serve a public address of the other IP version", bound)
	}
	return addrs, nil
}
