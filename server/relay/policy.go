package relay

import (
	"net"
	"net/netip"
	"slices"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/network"
)

// policy says with whom a relay port may exchange packets, beside other relay ports.
type policy struct {
	// own are this machine's addresses. A packet to one would pass its firewall.
	own []netip.Addr
	// broadcasts reach this machine too, and all of its neighbours.
	broadcasts []netip.Addr
	listening  uint16
	allowed    []netip.Prefix
}

func (p policy) allows(peer netip.AddrPort) bool {
	class := netguard.Classify(peer.Addr())
	own := class == netguard.Loopback || slices.Contains(p.own, peer.Addr())
	switch {
	case class == netguard.Forbidden, slices.Contains(p.broadcasts, peer.Addr()):
		return false
	case own && peer.Port() == p.listening: // It would relay in circles.
		return false
	case class == netguard.Public && !own:
		return true
	}
	return slices.ContainsFunc(p.allowed, func(prefix netip.Prefix) bool { return prefix.Contains(peer.Addr()) })
}

// broadcastsOf returns the last address of each IPv4 subnet in which one of own
// lies, and the first, which older systems take for a broadcast too.
func broadcastsOf(own []netip.Addr, subnets []net.Addr) (broadcasts []netip.Addr) {
	for _, each := range subnets {
		subnet, _ := netip.ParsePrefix(each.String())
		if !subnet.Addr().Is4() || subnet.Bits() > 30 || !slices.Contains(own, subnet.Addr()) { // A /31 has only hosts.
			continue
		}
		first := subnet.Masked().Addr()
		last := first.As4()
		for i, mask := range net.CIDRMask(subnet.Bits(), 32) {
			last[i] |= ^mask
		}
		broadcasts = append(broadcasts, first, netip.AddrFrom4(last))
	}
	return broadcasts
}

// machineAddrs returns the addresses of stack's interfaces, and their subnets'
// broadcast addresses. A Stack tells no masks, so those come from the system.
func machineAddrs(stack network.Stack) (own, broadcasts []netip.Addr, err error) {
	interfaces, err := stack.Interfaces()
	if err != nil {
		return nil, nil, err
	}
	for _, each := range interfaces {
		own = append(own, each.Addrs...)
	}
	subnets, err := net.InterfaceAddrs()
	return own, broadcastsOf(own, subnets), err
}
