package gossip

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	p2pnet "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	relay "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/protocol/ping"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/internal/paste"
)

const (
	dialTimeout = 15 * time.Second
	minRedial   = 250 * time.Millisecond
	maxRedial   = 8 * time.Second
	// lanRedial is the wait at which a peer from the LAN is taken to be gone.
	lanRedial = 4 * time.Second
	// settle is how long a new connection, or the LAN, gets to produce a gossip peer.
	settle = 3 * time.Second
	// parting is how long an invite's peer outlives its topic, to carry the goodbye.
	parting = 5 * time.Second
	// maxKeepers bounds the peers that invites and the LAN can add.
	maxKeepers = 128
	// probeTimeout is how long a ping may take. libp2p by itself needs 30 s or
	// more to give up on a silent connection.
	probeTimeout = 3 * time.Second
	// Being supplanted twice within supplantedMemory means a shared key.
	supplantedMemory = time.Minute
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

func (n *Node) redial(ctx context.Context, k *keeper) {
	for wait := minRedial; k.purpose != asLAN || wait < lanRedial; wait = min(2*wait, maxRedial) {
		err := n.dial(ctx, k.peer)
		if err == nil {
			since := time.Now()
			n.record(k, since, nil)
			// A peer that hangs up at once is not dialed at the fastest pace.
			if err = n.stay(ctx, k); time.Since(since) > maxRedial {
				wait = minRedial
			}
		}
		if ctx.Err() != nil {
			return
		}
		n.record(k, time.Time{}, err)
		select {
		case <-ctx.Done():
			return
		case <-k.check:
			continue
		case <-k.probe:
		case <-time.After(wait/2 + rand.N(wait/2)):
		}
		if n.sharesKey(k) {
			n.record(k, time.Time{}, dialer.ErrDuplicateKey)
			select {
			case <-ctx.Done():
				return
			case <-k.check: // The player enters another room.
			}
		}
	}
}

// supplantedAt notes that a peer has dropped this node for another with its key.
func (n *Node) supplantedAt(id peer.ID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, k := range n.keepers {
		if k.peer.ID == id {
			k.supplanted, k.supplantedBefore = time.Now(), k.supplanted
		}
	}
}

// sharesKey reports, once, that dialing again would only evict another program in turn.
func (n *Node) sharesKey(k *keeper) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	shared := time.Since(k.supplantedBefore) < supplantedMemory
	if shared {
		k.supplanted, k.supplantedBefore = time.Time{}, time.Time{}
	}
	return shared
}

func (n *Node) record(k *keeper, connected time.Time, err error) {
	n.mu.Lock()
	firstFailure := k.err == nil
	k.connected, k.err = connected, err
	select {
	case <-k.check: // It was about the state that has just ended.
	default:
	}
	n.notify()
	n.mu.Unlock()
	switch {
	case err == nil:
		n.log.Debug("gossip connected", "peer", k.peer.ID)
	case firstFailure && k.purpose != asLAN:
		n.log.Warn("gossip cannot reach a peer, and keeps trying", "peer", k.peer.ID, "error", err)
	}
}

func (n *Node) dial(ctx context.Context, info peer.AddrInfo) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs, err := resolve(ctx, n.guard, info)
	if err != nil {
		return err
	}
	defer n.gate.permit(addrs)()
	n.clearBackoff(info.ID, addrs)
	n.host.ConnManager().Protect(info.ID, string(n.root))
	err = n.host.Connect(p2pnet.WithAllowLimitedConn(ctx, "gossip"), peer.AddrInfo{ID: info.ID, Addrs: addrs})
	if failed, ok := errors.AsType[*swarm.DialError](err); ok {
		// The whole error is a page long, and lists the addresses that the gate refused.
		for _, attempt := range failed.DialErrors {
			if n.gate.InterceptAddrDial(info.ID, attempt.Address) {
				return attempt.Cause
			}
		}
	}
	return err
}

// clearBackoff lifts libp2p's own wait after a failed dial, which grows to five
// minutes, for a peer and its relays.
func (n *Node) clearBackoff(id peer.ID, addrs []ma.Multiaddr) {
	own, ok := n.host.Network().(*swarm.Swarm)
	if !ok {
		return
	}
	own.Backoff().Clear(id)
	for _, addr := range addrs {
		for _, part := range addr {
			if part.Code() == ma.P_P2P {
				own.Backoff().Clear(peer.ID(part.RawValue()))
			}
		}
	}
}

// stay returns when the connection is lost, or a relay refuses its reservation.
func (n *Node) stay(ctx context.Context, k *keeper) error {
	var renew <-chan time.Time
	if k.purpose == asRelay {
		renew = time.After(0)
	}
	for n.host.Network().Connectedness(k.peer.ID) != p2pnet.NotConnected {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-k.check:
		case <-k.probe:
			if n.silent(ctx, k.peer.ID) {
				return errors.Join(errors.New("it stopped answering"), n.host.Network().ClosePeer(k.peer.ID))
			}
		case <-renew:
			reservation, err := relay.Reserve(existing(ctx), n.host, peer.AddrInfo{ID: k.peer.ID})
			if err != nil {
				return err
			}
			renew = time.After(max(time.Until(reservation.Expiration)/2, time.Second))
		}
	}
	return errors.New("the connection was lost")
}

// silent pings a peer. One that refuses the protocol has answered too.
func (n *Node) silent(ctx context.Context, id peer.ID) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	<-ping.Ping(existing(ctx), n.host, id)
	return errors.Is(ctx.Err(), context.DeadlineExceeded)
}

// searching reports whether a node without peers may be about to find one.
func (n *Node) searching() bool {
	for _, k := range n.keepers {
		if k.err == nil && (k.connected.IsZero() || time.Since(k.connected) < settle) {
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
	err := ErrNoPeers
	for _, key := range slices.Sorted(maps.Keys(n.keepers)) {
		k := n.keepers[key]
		addr := paste.Printable(k.peer.Addrs[0].String())
		switch {
		case k.err != nil:
			err = fmt.Errorf("%w: %s: %w", err, addr, paste.PrintableError(k.err))
		case k.connected.IsZero() || time.Since(k.connected) < settle:
			err = fmt.Errorf("%w: %s: still connecting", err, addr)
		case k.purpose == asBootstrap:
			err = fmt.Errorf("%w: %s is connected, but not on the network %s: check the topic root", err, addr, n.root)
		}
	}
	if len(n.keepers) == 0 {
		return fmt.Errorf("%w: nobody has connected, and no bootstrap address is set", err)
	}
	return err
}
