package gossip

import (
	"cmp"
	"fmt"
	"slices"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/roomlink/roomlink/internal/netguard"
)

// startListening needs every address that was asked for, but only one of the
// defaults, since a machine may lack IPv6.
func (n *Node) startListening() error {
	for _, addr := range n.listen {
		if err := n.host.Network().Listen(addr); err != nil {
			return fmt.Errorf("listen on %s: %w", addr, err)
		}
	}
	if defaults := n.defaultListen(); len(n.listen) == 0 && len(defaults) > 0 {
		return n.host.Network().Listen(defaults...)
	}
	return nil
}

// defaultListen returns where to try listening when Listen is empty.
func (s *settings) defaultListen() []ma.Multiaddr {
	if s.borrowed || len(s.bootstrap)+len(s.relays) > 0 && !s.lan && !s.carry {
		return nil
	}
	ips := []string{"/ip4/0.0.0.0", "/ip6/::"}
	if s.guard.Confined() {
		ips = []string{"/ip4/127.0.0.1"}
	}
	var addrs []ma.Multiaddr
	for _, ip := range ips {
		addrs = append(addrs, ma.StringCast(ip+"/udp/0/quic-v1"))
		if !s.virtual {
			addrs = append(addrs, ma.StringCast(ip+"/tcp/0"))
		}
	}
	return addrs
}

// Addrs returns multiaddrs through which a newcomer reaches this node's network,
// the most dependable first: Bootstrap, this node behind each relay, and its
// ListenAddrs. Loopback ones are left out if it listens anywhere else.
func (n *Node) Addrs() []string {
	var addrs []string
	for _, info := range n.bootstrap {
		addrs = append(addrs, withPeer(info.Addrs, info.ID)...)
	}
	for _, info := range n.relays {
		for _, relay := range withPeer(info.Addrs, info.ID) {
			addrs = append(addrs, relay+"/p2p-circuit/p2p/"+n.host.ID().String())
		}
	}
	own := n.ListenAddrs()
	if i := slices.IndexFunc(own, func(addr string) bool { return reach(ma.StringCast(addr)) == netguard.Loopback }); i > 0 {
		own = own[:i]
	}
	return append(addrs, own...)
}

// ListenAddrs returns the multiaddrs at which this node itself accepts
// connections, the farthest reaching first. Each ends in its libp2p peer id.
func (n *Node) ListenAddrs() []string {
	var addrs []ma.Multiaddr
	if n.borrowed {
		addrs = n.host.Addrs()
	} else {
		for _, addr := range n.host.Network().ListenAddresses() {
			addrs = append(addrs, n.expand(addr)...)
		}
	}
	addrs = slices.DeleteFunc(slices.Clone(addrs), func(addr ma.Multiaddr) bool { return reach(addr) == netguard.Forbidden })
	slices.SortFunc(addrs, func(a, b ma.Multiaddr) int { return cmp.Or(cmp.Compare(reach(b), reach(a)), a.Compare(b)) })
	return withPeer(addrs, n.host.ID())
}

// expand replaces a wildcard with the addresses of the machine.
func (n *Node) expand(addr ma.Multiaddr) []ma.Multiaddr {
	wildcard, _ := ipOf(addr)
	if !wildcard.IsUnspecified() {
		return []ma.Multiaddr{addr}
	}
	interfaces, err := n.guard.Stack().Interfaces()
	if err != nil {
		n.log.Warn("gossip cannot list the network interfaces", "error", err)
	}
	var addrs []ma.Multiaddr
	for _, found := range interfaces {
		for _, ip := range found.Addrs {
			if ip = ip.Unmap(); ip.Is4() == wildcard.Is4() {
				addrs = append(addrs, withIP(ip, addr[1:]))
			}
		}
	}
	return addrs
}
