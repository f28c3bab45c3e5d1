package gossip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/roomlink/roomlink/internal/netguard"
)

const (
	// maxPeerAddrs bounds the addresses that are dialed for one peer.
	maxPeerAddrs = 16
	// maxDNSAddrLookups bounds the TXT queries behind one /dnsaddr.
	maxDNSAddrLookups = 8
)

// resolve returns those of a peer's addresses that pass the guard, each
// starting with an IP address, or else the first refusal. libp2p never sees a
// name, so no second DNS answer can redirect a dial.
func resolve(ctx context.Context, guard netguard.Guard, info peer.AddrInfo) ([]ma.Multiaddr, error) {
	var (
		allowed []ma.Multiaddr
		first   error
		lookups int
	)
	for queue := slices.Clone(info.Addrs); len(queue) > 0 && len(allowed) < maxPeerAddrs; queue = queue[1:] {
		var found []ma.Multiaddr
		var err error
		if addr := queue[0]; !starts(addr, ma.P_DNSADDR) {
			found, err = resolveHost(ctx, guard, addr)
			allowed = append(allowed, found...)
		} else if lookups++; lookups <= maxDNSAddrLookups {
			found, err = lookupDNSAddr(ctx, guard, addr[0].Value(), info.ID)
			queue = append(queue, found...)
		}
		first = cmp.Or(first, err)
	}
	if len(allowed) == 0 {
		return nil, cmp.Or(first, errors.New("DNS lists no address for this peer"))
	}
	return allowed, nil
}

func resolveHost(ctx context.Context, guard netguard.Guard, addr ma.Multiaddr) ([]ma.Multiaddr, error) {
	if !hasHostAndPort(addr) {
		return nil, fmt.Errorf("%w %q: it must start with a host and a port", ErrInvalidAddress, addr)
	}
	// libp2p encrypts every connection, so none of this is plaintext.
	ips, err := guard.Resolve(ctx, addr[0].Value(), false)
	if err != nil {
		return nil, err
	}
	rest, err := withServerName(addr)
	if err != nil {
		return nil, err
	}
	var found []ma.Multiaddr
	for _, ip := range ips {
		if ip.Is4() && !starts(addr, ma.P_DNS6) || ip.Is6() && !starts(addr, ma.P_DNS4) {
			found = append(found, withIP(ip.WithZone(""), rest))
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%q has no allowed address of that IP version", addr[:1])
	}
	return found, nil
}

// withServerName returns what follows addr's host. A secure WebSocket keeps the
// name there, to check the certificate against.
func withServerName(addr ma.Multiaddr) (ma.Multiaddr, error) {
	_, literal := ipOf(addr)
	port, rest := addr[1:2], addr[2:]
	switch {
	case literal:
		return addr[1:], nil
	case starts(rest, ma.P_WSS):
		rest = rest[1:]
	case starts(rest, ma.P_TLS) && starts(rest[1:], ma.P_WS):
		rest = rest[2:]
	default:
		return addr[1:], nil
	}
	secure, err := ma.NewMultiaddr("/tls/sni/" + addr[0].Value() + "/ws")
	return slices.Concat(port, secure, rest), err
}

// lookupDNSAddr returns the addresses that name's TXT records give for id.
func lookupDNSAddr(ctx context.Context, guard netguard.Guard, name string, id peer.ID) ([]ma.Multiaddr, error) {
	resolver, ok := guard.Stack().(interface {
		LookupTXT(context.Context, string) ([]string, error)
	})
	if !ok {
		return nil, errors.New("this network stack cannot resolve /dnsaddr")
	}
	records, err := resolver.LookupTXT(ctx, "_dnsaddr."+name)
	var found []ma.Multiaddr
	for _, record := range records {
		text, isAddr := strings.CutPrefix(record, "dnsaddr=")
		if full, err := parseAddr(text); isAddr && err == nil && len(found) < maxPeerAddrs {
			if addr, owner := peer.SplitAddr(full); owner == id || owner == "" {
				found = append(found, addr)
			}
		}
	}
	return found, err
}
