package gossip

import (
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/discovery/mdns"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/roomlink/roomlink/internal/netguard"
)

// lanService is our own, so that other libp2p programs on the LAN are not dialed.
const lanService = "_roomlink._udp"

func (n *Node) startLAN() error {
	if !n.lan {
		return nil
	}
	service := mdns.NewMdnsService(n.host, lanService, lanFinder{n})
	n.cleanups = append(n.cleanups, service)
	if err := service.Start(); err != nil {
		return fmt.Errorf("LAN discovery: %w", err)
	}
	return nil
}

type lanFinder struct{ node *Node }

// HandlePeerFound dials private addresses only, since anyone on the LAN can name
// any address. It leaves half of the keepers to invites.
func (f lanFinder) HandlePeerFound(info peer.AddrInfo) {
	info.Addrs = slices.DeleteFunc(info.Addrs, func(addr ma.Multiaddr) bool { return reach(addr) != netguard.Private })
	n := f.node
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.closed && len(info.Addrs) > 0 && len(n.keepers) < maxKeepers/2 {
		n.keep(info, asLAN)
	}
}
