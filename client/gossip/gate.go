package gossip

import (
	"context"
	"errors"
	"sync"

	"github.com/libp2p/go-libp2p/core/control"
	p2pnet "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

// gate lets the node's own host dial only what resolve has just returned.
// libp2p would otherwise also try whatever addresses a peer gave for itself.
type gate struct {
	mu   sync.Mutex
	open map[string]int // By IP address and port.
}

// permit opens the gate for addrs until revoke is called.
func (g *gate) permit(addrs []ma.Multiaddr) (revoke func()) {
	add := func(delta int) {
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, addr := range addrs {
			key := addr[:2].String()
			if g.open[key] += delta; g.open[key] == 0 {
				delete(g.open, key)
			}
		}
	}
	add(1)
	return func() { add(-1) }
}

func (g *gate) InterceptAddrDial(_ peer.ID, addr ma.Multiaddr) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(addr) >= 2 && g.open[addr[:2].String()] > 0
}

func (*gate) InterceptPeerDial(peer.ID) bool                                         { return true }
func (*gate) InterceptAccept(p2pnet.ConnMultiaddrs) bool                             { return true }
func (*gate) InterceptSecured(p2pnet.Direction, peer.ID, p2pnet.ConnMultiaddrs) bool { return true }
func (*gate) InterceptUpgraded(p2pnet.Conn) (bool, control.DisconnectReason)         { return true, 0 }

// noDNS keeps libp2p from looking up the names that peers give for themselves.
type noDNS struct{}

var errNoDNS = errors.New("names are resolved by the outbound guard only")

func (noDNS) ResolveDNSAddr(context.Context, peer.ID, ma.Multiaddr, int, int) ([]ma.Multiaddr, error) {
	return nil, errNoDNS
}

func (noDNS) ResolveDNSComponent(context.Context, ma.Multiaddr, int) ([]ma.Multiaddr, error) {
	return nil, errNoDNS
}
