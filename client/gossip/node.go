// Package gossip finds rooms and carries their signaling over libp2p's
// GossipSub, so that a room needs no signaling server.
//
// A game makes one Node and hands it to its client. The node reaches the others
// through bootstrap nodes that the player or an invite names, or on the LAN.
// Everything on gossip is signed, and readable by every node on the network.
//
// This is the only part of the SDK that links libp2p.
package gossip

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	p2pnet "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/gossip/internal/limit"
	"github.com/roomlink/roomlink/client/gossip/internal/outbox"
	"github.com/roomlink/roomlink/client/gossip/internal/roomtable"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/wire"
)

// Test for these with errors.Is. A closed node or topic gives net.ErrClosed.
var (
	// ErrBadAddress reports text that is not a usable multiaddr.
	ErrBadAddress = errors.New("invalid multiaddr")
	// ErrNoPeers reports that the node is not connected to its network.
	ErrNoPeers = errors.New("no gossip peer")
	// ErrBudget reports that the node has published all that it may this minute.
	ErrBudget = outbox.ErrBudget
)

// farewell bounds how long Close waits for the node's last messages to arrive.
const farewell = time.Second

// Node is one player's, or one bootstrap server's, place on a gossip network.
// It is safe for concurrent use.
type Node struct {
	settings
	host    host.Host
	gate    *gate
	streams *streams
	pubsub  *pubsub.PubSub
	started time.Time

	life     context.Context
	end      context.CancelFunc
	workers  sync.WaitGroup
	cleanups []io.Closer // Closed last to first.
	closing  sync.Once
	closeErr error
	wakeup   chan struct{}

	// publishing orders the calls into pubsub, and guards joined.
	publishing sync.Mutex
	joined     map[string]subscription

	// mu is never held during a call into pubsub, whose event loop takes it.
	mu         sync.Mutex
	closed     bool
	changed    chan struct{} // Nil unless somebody waits.
	table      *roomtable.Table
	sources    *limit.Sources
	budget     *limit.Budget
	outbox     *outbox.Outbox
	scopes     *scopeSet
	topics     map[wire.Scope]*topic
	neighbours map[peer.ID]*neighbour
	keepers    map[string]*keeper
	online     int  // Neighbours on the rooms topic.
	borrowings int  // Subscriptions that neighbours hold beyond their own share.
	listing    bool // Somebody has asked for the public rooms.
	stamp      int64
	published  time.Time
}

var _ dialer.Gossip = (*Node)(nil)

// New starts a node. It connects in the background, and redials until Close.
func New(config Config) (*Node, error) {
	settings, err := config.check()
	if err != nil {
		return nil, fmt.Errorf("gossip: %w", err)
	}
	n := &Node{
		settings:   settings,
		host:       config.Host,
		gate:       &gate{open: map[string]int{}},
		started:    time.Now(),
		wakeup:     make(chan struct{}, 1),
		joined:     map[string]subscription{},
		table:      roomtable.New(settings.key.ID()),
		sources:    limit.NewSources(),
		budget:     limit.NewBudget(),
		outbox:     outbox.New(),
		scopes:     newScopeSet(settings.carry),
		topics:     map[wire.Scope]*topic{},
		neighbours: map[peer.ID]*neighbour{},
		keepers:    map[string]*keeper{},
	}
	n.life, n.end = context.WithCancel(context.Background())
	if err := n.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("gossip: %w", err), n.stop())
	}
	return n, nil
}

func (n *Node) start() error {
	if !n.borrowed {
		own, err := newHost(&n.settings, n.gate)
		if err != nil {
			return err
		}
		n.host, n.cleanups = own, append(n.cleanups, own)
	}
	n.streams = newStreams(n.host, n.floods, n.supplantedAt)
	n.cleanups = append(n.cleanups, n.streams, n.watchConnections())
	// This comes before pubsub, so that a peer never learns of one without the other.
	n.serveHeld()
	if err := n.startRouter(); err != nil {
		return err
	}
	if err := n.startListening(); err != nil {
		return err
	}
	n.mu.Lock()
	for _, info := range n.bootstrap {
		n.keep(info, asBootstrap)
	}
	for _, info := range n.relays {
		n.keep(info, asRelay)
	}
	n.mu.Unlock()
	n.workers.Go(n.run)
	return n.startLAN()
}

// Key returns the key that the node signs with.
func (n *Node) Key() *identity.Key { return n.key }

// Addrs returns multiaddrs through which a newcomer reaches this node's network,
// the most dependable first: Bootstrap, this node behind each relay, and its
// ListenAddrs. Loopback ones are left out if it listens anywhere else.
func (n *Node) Addrs() []string {
	var addrs []string
	for _, info := range n.bootstrap {
		addrs = append(addrs, withPeer(info.Addrs, info.ID)...)
	}
	for _, info := range n.relays {
		for _, relay := range withPeer(info.Addrs, info.ID) {
			addrs = append(addrs, relay+"/p2p-circuit/p2p/"+n.host.ID().String())
		}
	}
	own := n.ListenAddrs()
	if i := slices.IndexFunc(own, func(addr string) bool { return reach(ma.StringCast(addr)) == netguard.Loopback }); i > 0 {
		own = own[:i]
	}
	return append(addrs, own...)
}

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

// Close closes every topic, gives their goodbyes up to a second to arrive, and
// releases the node's sockets. It may be called again.
func (n *Node) Close() error {
	n.closing.Do(func() {
		n.mu.Lock()
		n.closed = true
		for _, t := range n.topics {
			t.release()
		}
		n.notify()
		n.mu.Unlock()
		n.step()
		n.flush()
		n.closeErr = n.stop()
	})
	return n.closeErr
}

// flush waits until recent messages have been written and read, because closing
// a connection discards what is still on its way.
func (n *Node) flush() {
	ctx, cancel := context.WithTimeout(n.life, farewell)
	defer cancel()
	recent := false
	_ = n.await(ctx, func() bool {
		recent = time.Since(n.published) < farewell
		for _, nb := range n.neighbours {
			if recent && nb.owed != nil {
				return false
			}
		}
		return true
	})
	if recent {
		n.streams.finish(ctx)
	}
}

func (n *Node) stop() error {
	n.mu.Lock()
	n.closed = true // From here on, nothing joins workers.
	n.mu.Unlock()
	n.end()
	var errs []error
	for _, cleanup := range slices.Backward(n.cleanups) {
		errs = append(errs, cleanup.Close())
	}
	n.workers.Wait()
	return errors.Join(errs...)
}

// await returns once done, which runs under mu, is true. It asks after every
// change, and at least once a tick.
func (n *Node) await(ctx context.Context, done func() bool) error {
	for {
		n.mu.Lock()
		if done() {
			n.mu.Unlock()
			return nil
		}
		changed := n.nextChange()
		n.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// nextChange returns a channel that notify closes. The callers of both hold mu.
func (n *Node) nextChange() <-chan struct{} {
	if n.changed == nil {
		n.changed = make(chan struct{})
	}
	return n.changed
}

func (n *Node) notify() {
	if n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
}

// now is the clock that dates messages. Budgets and timeouts use the process's.
func (n *Node) now() time.Time { return n.guard.Stack().Now() }

func poke(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

type closerFunc func()

func (f closerFunc) Close() error {
	f()
	return nil
}
