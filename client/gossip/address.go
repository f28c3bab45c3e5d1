package gossip

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/paste"
)

const maxAddrBytes = 1024

func parseAddr(text string) (ma.Multiaddr, error) {
	// Spaces inside are where a mail or a terminal wrapped the line.
	text = strings.Join(strings.Fields(paste.Trim(text)), "")
	if len(text) > maxAddrBytes {
		return nil, fmt.Errorf("%w: it is longer than %d bytes", ErrInvalidAddress, maxAddrBytes)
	}
	if !strings.HasPrefix(text, "/") {
		// It is not quoted, since it may be a server's URL with a token in it.
		return nil, fmt.Errorf("%w: it must look like /ip4/192.0.2.1/tcp/4001, not like a URL or host:port", ErrInvalidAddress)
	}
	addr, err := ma.NewMultiaddr(text)
	if err != nil {
		return nil, fmt.Errorf("%w: %s", ErrInvalidAddress, paste.Printable(err.Error()))
	}
	return addr, nil
}

// parsePeers groups multiaddrs by the peer that they end in, keeping their order.
func parsePeers(texts []string) ([]peer.AddrInfo, error) {
	var peers []peer.AddrInfo
	for _, text := range texts {
		full, err := parseAddr(text)
		if err != nil {
			return nil, err
		}
		addr, id := peer.SplitAddr(full)
		if id == "" {
			return nil, fmt.Errorf("%w %q: it must end in /p2p/<peer id>", ErrInvalidAddress, full)
		}
		if !starts(addr, ma.P_DNSADDR) && !hasHostAndPort(addr) {
			return nil, fmt.Errorf("%w %q: it must start with a host and a port", ErrInvalidAddress, full)
		}
		if i := slices.IndexFunc(peers, func(known peer.AddrInfo) bool { return known.ID == id }); i >= 0 {
			peers[i].Addrs = append(peers[i].Addrs, addr)
		} else {
			peers = append(peers, peer.AddrInfo{ID: id, Addrs: []ma.Multiaddr{addr}})
		}
	}
	return peers, nil
}

func starts(addr ma.Multiaddr, codes ...int) bool {
	return len(addr) > 0 && slices.Contains(codes, addr[0].Code())
}

func has(addr ma.Multiaddr, code int) bool {
	return slices.ContainsFunc(addr, func(c ma.Component) bool { return c.Code() == code })
}

func hasHostAndPort(addr ma.Multiaddr) bool {
	return starts(addr, ma.P_IP4, ma.P_IP6, ma.P_DNS, ma.P_DNS4, ma.P_DNS6) && starts(addr[1:], ma.P_TCP, ma.P_UDP)
}

// ipOf returns the IP address that addr starts with.
func ipOf(addr ma.Multiaddr) (netip.Addr, bool) {
	if !starts(addr, ma.P_IP4, ma.P_IP6) {
		return netip.Addr{}, false
	}
	return netip.AddrFromSlice(addr[0].RawValue())
}

func withIP(ip netip.Addr, rest ma.Multiaddr) ma.Multiaddr {
	first, _ := manet.FromIP(net.IP(ip.AsSlice())) // Only an invalid address fails.
	return slices.Concat(first, rest)
}

// withPeer returns addrs as text that ends in id.
func withPeer(addrs []ma.Multiaddr, id peer.ID) []string {
	texts := make([]string, len(addrs))
	for i, addr := range addrs {
		texts[i] = addr.String() + "/p2p/" + id.String()
	}
	return texts
}

// reach returns the class of addr's host, and takes a name to be public.
func reach(addr ma.Multiaddr) netguard.Class {
	if starts(addr, ma.P_DNS, ma.P_DNS4, ma.P_DNS6, ma.P_DNSADDR) {
		return netguard.Public
	}
	ip, _ := ipOf(addr)
	return netguard.Classify(ip)
}
