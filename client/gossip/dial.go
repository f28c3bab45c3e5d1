package gossip

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	p2pnet "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	relay "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/protocol/ping"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/roomlink/roomlink/client/dialer"
)

const (
	dialTimeout = 15 * time.Second
	minRedial   = 250 * time.Millisecond
	maxRedial   = 8 * time.Second
	// lanRedial is the wait at which a peer from the LAN is taken to be gone.
	lanRedial = 4 * time.Second
	// probeTimeout is how long a ping may take. libp2p by itself needs 30 s or
	// more to give up on a silent connection.
	probeTimeout = 3 * time.Second
	// Being supplanted twice within supplantedMemory means a shared key.
	supplantedMemory = time.Minute
)

// redial is a keeper's goroutine. It returns with ctx, or when a LAN peer is gone.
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
