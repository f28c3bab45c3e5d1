package simnet

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"syscall"
	"time"

	"github.com/roomlink/roomlink/network"
)

// HostConfig describes a host. The zero value has one public IPv4 address.
type HostConfig struct {
	// Name resolves to the host's public addresses. Hosts may share one.
	Name string
	NAT  NAT
	// IPv6 adds a routable IPv6 address.
	IPv6 bool
	// NoIPv4 leaves IPv4 on loopback only. It implies IPv6.
	NoIPv4 bool
	// LoopbackOnly leaves no interface but lo.
	LoopbackOnly bool
	// ClockSkew is added to Now. Deadlines stay on the process's clock.
	ClockSkew time.Duration
}

// Host is one machine, with a loopback of its own.
type Host struct {
	net    *Network
	id     int
	config HostConfig

	own4, public4, own6 netip.Addr // invalid where the host has none
	nat                 *translator
	offline             bool
	up, down            link
	inFlight            int // datagrams sent and not yet arrived
	packetConns         portTable[*packetConn]
	listeners           portTable[*listener]
	streams             map[*stream]struct{}
}

var _ network.Stack = (*Host)(nil)

var (
	loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	loopback6 = netip.IPv6Loopback()

	publicRange4 = netip.MustParsePrefix("198.18.0.0/15")
	publicRange6 = netip.MustParsePrefix("2001:db8::/32")
	privateRange = netip.MustParsePrefix("10.0.0.0/8")
)

// AddHost attaches a new host. Addresses are never reused, so it panics once
// hosts and address changes together number 131,072.
func (n *Network) AddHost(config HostConfig) *Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	h := &Host{net: n, id: len(n.hosts), config: config, streams: make(map[*stream]struct{})}
	n.hosts = append(n.hosts, h)
	h.lease()
	return h
}

// lease replaces the host's addresses and forgets its NAT mappings.
func (h *Host) lease() {
	if h.config.LoopbackOnly {
		return
	}
	n := h.net
	n.leases++
	delete(n.routes, h.public4)
	delete(n.routes, h.own6)
	if !h.config.NoIPv4 {
		h.public4 = nth(publicRange4, n.leases)
		h.own4 = h.public4
		n.routes[h.public4] = h
		if h.config.NAT != Open {
			h.own4, h.nat = nth(privateRange, n.leases), newTranslator(h.config.NAT)
		}
	}
	if h.config.IPv6 || h.config.NoIPv4 {
		h.own6 = nth(publicRange6, n.leases)
		n.routes[h.own6] = h
	}
}

func nth(prefix netip.Prefix, index uint32) netip.Addr {
	raw := prefix.Addr().AsSlice()
	tail := raw[len(raw)-4:]
	binary.BigEndian.PutUint32(tail, binary.BigEndian.Uint32(tail)+index)
	addr, _ := netip.AddrFromSlice(raw)
	if !prefix.Contains(addr) {
		panic("simnet: no address left in " + prefix.String())
	}
	return addr
}

// Addr returns the host's own address: IPv4, or else IPv6, or else 127.0.0.1.
func (h *Host) Addr() netip.Addr {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	return cmp.Or(h.own4, h.own6, loopback4)
}

// PublicAddr returns Addr as other hosts see it. It is invalid for a host with
// only loopback.
func (h *Host) PublicAddr() netip.Addr {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	return cmp.Or(h.public4, h.own6)
}

// Now reads the host's skewed clock.
func (h *Host) Now() time.Time { return time.Now().Add(h.config.ClockSkew) }

// Interfaces lists lo and, unless that is all there is, eth0.
func (h *Host) Interfaces() ([]network.Interface, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	all := []network.Interface{{Name: "lo", Addrs: []netip.Addr{loopback4, loopback6}}}
	if !h.config.LoopbackOnly {
		all = append(all, network.Interface{Name: "eth0", Addrs: valid(h.own4, h.own6)})
	}
	return all, nil
}

func valid(addrs ...netip.Addr) (kept []netip.Addr) {
	for _, addr := range addrs {
		if addr.IsValid() {
			kept = append(kept, addr)
		}
	}
	return kept
}

// ChangeAddress moves the host to new own and public addresses. Wildcard
// sockets carry on from there. Streams, and sockets bound to an old address,
// fall silent.
func (h *Host) ChangeAddress() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	h.lease()
}

// SetOffline partitions the host from all others, or ends that. The host cannot
// tell: its interfaces stay up and its writes succeed.
func (h *Host) SetOffline(offline bool) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	h.offline = offline
	h.net.resumeLanes()
}

// CutStreams breaks every stream that the host has open. If silent, neither
// end hears of it, or from the other end, ever again. Otherwise both see
// ECONNRESET: this end at once, the other after one trip.
func (h *Host) CutStreams(silent bool) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	for s := range h.streams {
		if silent {
			s.muted = true
		} else {
			s.abort(syscall.ECONNRESET)
		}
	}
}

// OpenSockets counts the packet sockets, listeners and streams not yet closed.
func (h *Host) OpenSockets() int {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	return len(h.packetConns.all()) + len(h.listeners.all()) + len(h.streams)
}

func (h *Host) closeSockets() {
	for _, c := range h.packetConns.all() {
		c.release()
	}
	for _, l := range h.listeners.all() {
		l.release()
	}
	for s := range h.streams {
		s.release()
	}
}

// owns reports whether addr is on one of the host's interfaces now.
func (h *Host) owns(addr netip.Addr) bool {
	return addr.IsLoopback() || addr.IsValid() && (addr == h.own4 || addr == h.own6)
}

// route picks the source address for sending to dst from a socket bound to
// bound, and finds the host at dst, which is nil for a black hole.
func (h *Host) route(bound, dst netip.Addr) (src netip.Addr, to *Host, err error) {
	local := h.owns(dst)
	switch {
	case !bound.IsUnspecified():
		src = bound
	case dst.Is4() && dst.IsLoopback():
		src = loopback4
	case local:
		src = dst
	case dst.Is4():
		src = h.own4
	default:
		src = h.own6
	}
	switch {
	case !src.IsValid(), src.Is4() != dst.Is4(), src.IsLoopback() && !local:
		return src, nil, syscall.ENETUNREACH
	case local:
		return src, h, nil
	}
	return src, h.net.routes[dst], nil
}
