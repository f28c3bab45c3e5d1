package gossip

import (
	"fmt"
	"maps"
	"slices"
	"time"

	p2pnet "github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
)

// settle is how long a new connection, or the LAN, gets to produce a gossip peer.
const settle = 3 * time.Second

// Peers counts the nodes that this one is connected to.
func (n *Node) Peers() int { return len(n.host.Network().Peers()) }

// Private reports whether the node has peers, and all of them are on loopback or
// private addresses. One behind a relay might be anywhere.
func (n *Node) Private() bool {
	conns := n.host.Network().Conns()
	return len(conns) > 0 && !slices.ContainsFunc(conns, func(conn p2pnet.Conn) bool {
		return reach(conn.RemoteMultiaddr()) == netguard.Public || has(conn.RemoteMultiaddr(), ma.P_CIRCUIT)
	})
}

// searching reports whether a node without peers may be about to find one.
func (n *Node) searching() bool {
	for _, k := range n.keepers {
		if k.connecting() {
			return true
		}
	}
	return n.lan && time.Since(n.started) < settle
}

// offline returns nil while the node has a peer that takes its messages, and
// else what each route came to.
func (n *Node) offline() error {
	if n.online > 0 {
		return n.clockErr()
	}
	if len(n.keepers) == 0 {
		return fmt.Errorf("%w: nobody has connected, and no bootstrap address is set", ErrNoPeers)
	}
	err := ErrNoPeers
	for _, key := range slices.Sorted(maps.Keys(n.keepers)) {
		k := n.keepers[key]
		addr := paste.Printable(k.peer.Addrs[0].String())
		switch {
		case k.err != nil:
			err = fmt.Errorf("%w: %s: %w", err, addr, paste.PrintableError(k.err))
		case k.connecting():
			err = fmt.Errorf("%w: %s: still connecting", err, addr)
		case k.purpose == asBootstrap:
			err = fmt.Errorf("%w: %s is connected, but not on the network %s: check the topic root", err, addr, n.root)
		}
	}
	return err
}

// clockErr reports a clock by which the neighbours find every message stale.
func (n *Node) clockErr() error {
	var skew time.Duration
	for _, nb := range n.neighbours {
		if !nb.online() {
			continue
		}
		skew = nb.clock.Add(time.Since(nb.clockRead)).Sub(n.now()).Abs()
		if nb.clockRead.IsZero() || skew <= wire.Freshness {
			return nil
		}
	}
	return fmt.Errorf("the gossip network's time differs by %v: %w", skew.Round(time.Second), session.ErrClock)
}
