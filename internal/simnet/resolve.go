package simnet

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// LookupNetIP resolves a literal, localhost or a host's name, IPv4 first. It
// takes no time and sends nothing.
func (h *Host) LookupNetIP(ctx context.Context, network, name string) ([]netip.Addr, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	versions, err := parseNetwork(network, "ip")
	if err != nil {
		return nil, err
	}
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	return h.net.lookup(name, versions)
}

func (n *Network) lookup(name string, versions ipVersions) ([]netip.Addr, error) {
	var found []netip.Addr
	bare := strings.TrimSuffix(name, ".")
	if literal, err := netip.ParseAddr(name); err == nil {
		found = append(found, literal.Unmap())
	} else if strings.EqualFold(bare, "localhost") {
		found = append(found, loopback4, loopback6)
	} else {
		for _, host := range n.hosts {
			if bare != "" && strings.EqualFold(bare, host.config.Name) {
				found = append(found, valid(host.public4, host.own6)...)
			}
		}
		slices.SortFunc(found, netip.Addr.Compare)
	}
	found = slices.DeleteFunc(found, func(addr netip.Addr) bool { return !versions.has(addr) })
	if len(found) == 0 {
		return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
	}
	return found, nil
}

// resolve turns host:port into one address, preferring an IP version that this
// host has. An empty host is the wildcard. The network must be a kind of protocol.
func (h *Host) resolve(protocol, network, address string) (netip.AddrPort, ipVersions, error) {
	versions, err := parseNetwork(network, protocol)
	if err != nil {
		return netip.AddrPort{}, 0, err
	}
	name, portText, err := net.SplitHostPort(cmp.Or(address, ":0"))
	if err != nil {
		return netip.AddrPort{}, 0, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil && portText != "" {
		return netip.AddrPort{}, 0, &net.AddrError{Err: "invalid port", Addr: address}
	}
	if name == "" {
		return netip.AddrPortFrom(versions.wildcard(), uint16(port)), versions, nil
	}
	found, err := h.net.lookup(name, versions)
	if err != nil {
		return netip.AddrPort{}, 0, err
	}
	if h.config.NoIPv4 {
		found = found[max(0, slices.IndexFunc(found, netip.Addr.Is6)):]
	}
	return netip.AddrPortFrom(found[0], uint16(port)), versions, nil
}

// resolveUnlocked is resolve for callers that do not hold mu.
func (h *Host) resolveUnlocked(protocol, network, address string) (netip.AddrPort, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	found, _, err := h.resolve(protocol, network, address)
	return found, err
}

// ipVersions is a set of IP versions.
type ipVersions uint8

const (
	ipv4 ipVersions = 1 << iota
	ipv6
	dualStack = ipv4 | ipv6
)

func parseNetwork(network, protocol string) (ipVersions, error) {
	switch network {
	case protocol:
		return dualStack, nil
	case protocol + "4":
		return ipv4, nil
	case protocol + "6":
		return ipv6, nil
	}
	return 0, net.UnknownNetworkError(network)
}

func versionOf(addr netip.Addr) ipVersions {
	if addr.Is4() {
		return ipv4
	}
	return ipv6
}

func (v ipVersions) has(addr netip.Addr) bool { return v&versionOf(addr) != 0 }

func (v ipVersions) wildcard() netip.Addr {
	if v == ipv4 {
		return netip.IPv4Unspecified()
	}
	return netip.IPv6Unspecified()
}
