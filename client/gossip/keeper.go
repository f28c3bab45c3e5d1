package gossip

import (
	"context"
	"fmt"
	"io"
	"time"

	p2pnet "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

const (
	// parting is how long an invite's peer outlives its topic, to carry the goodbye.
	parting = 5 * time.Second
	// maxKeepers bounds the peers that invites and the LAN can add.
	maxKeepers = 128
)

// purpose says why a peer is kept connected.
type purpose int

const (
	asBootstrap purpose = iota
	asRelay
	asLAN
)

// keeper keeps one peer connected. Node.mu guards the fields from users on.
type keeper struct {
	peer    peer.AddrInfo
	purpose purpose
	key     string
	cancel  context.CancelFunc
	check   chan struct{} // Look at the connection, or dial, now.
	probe   chan struct{} // Ping the peer, or dial, now.

	users     int
	released  time.Time
	connected time.Time // Zero while it is not.
	err       error     // Nil before the first dial ends, and while connected.
	// supplanted is when the peer last dropped this node for another with its key.
	supplanted, supplantedBefore time.Time
}

// connecting reports whether it is too soon to say what the peer has come to.
func (k *keeper) connecting() bool {
	return k.err == nil && (k.connected.IsZero() || time.Since(k.connected) < settle)
}

// keep returns the keeper of a peer with one more user, or nil if the peer is
// this node. The caller holds mu.
func (n *Node) keep(info peer.AddrInfo, why purpose) *keeper {
	if info.ID == n.host.ID() {
		return nil
	}
	key := fmt.Sprint(why, info)
	k := n.keepers[key]
	if k == nil {
		ctx, cancel := context.WithCancel(n.life)
		k = &keeper{peer: info, purpose: why, key: key, cancel: cancel, check: make(chan struct{}, 1), probe: make(chan struct{}, 1)}
		n.keepers[key] = k
		n.workers.Go(func() {
			defer n.retire(k)
			n.redial(ctx, k)
		})
	}
	k.users++
	return k
}

// chosen reports whether the player's settings or an invite name this peer.
func (n *Node) chosen(id peer.ID) bool {
	for _, k := range n.keepers {
		if k.peer.ID == id && k.purpose != asLAN {
			return true
		}
	}
	return false
}

func (n *Node) sweepKeepers() {
	for key, k := range n.keepers {
		if k.users == 0 && time.Since(k.released) >= parting {
			k.cancel()
			delete(n.keepers, key)
		}
	}
}

// retire hangs up on a keeper's peer, unless something else needs it.
func (n *Node) retire(k *keeper) {
	k.cancel()
	n.mu.Lock()
	if n.keepers[k.key] == k {
		delete(n.keepers, k.key)
	}
	needed := n.keeps(k.peer.ID)
	n.mu.Unlock()
	if needed {
		return
	}
	n.host.ConnManager().Unprotect(k.peer.ID, string(n.root))
	for _, conn := range n.host.Network().ConnsToPeer(k.peer.ID) {
		if !n.borrowed && conn.Stat().Direction == p2pnet.DirOutbound {
			_ = conn.Close()
		}
	}
}

func (n *Node) keeps(id peer.ID) bool {
	for _, k := range n.keepers {
		if k.peer.ID == id {
			return true
		}
	}
	return false
}

func (n *Node) watchConnections() io.Closer {
	watcher := &p2pnet.NotifyBundle{DisconnectedF: func(_ p2pnet.Network, conn p2pnet.Conn) {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, k := range n.keepers {
			if k.peer.ID == conn.RemotePeer() && !k.connected.IsZero() {
				poke(k.check)
			}
		}
	}}
	n.host.Network().Notify(watcher)
	return closerFunc(func() { n.host.Network().StopNotify(watcher) })
}
