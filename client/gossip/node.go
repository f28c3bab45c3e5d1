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
	"sync"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/gossip/internal/limit"
	"github.com/roomlink/roomlink/client/gossip/internal/outbox"
	"github.com/roomlink/roomlink/client/gossip/internal/roomtable"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

// Test for these with errors.Is. A closed node or topic gives net.ErrClosed.
var (
	// ErrInvalidAddress reports text that is not a usable multiaddr.
	ErrInvalidAddress = errors.New("invalid multiaddr")
	// ErrNoPeers reports that the node is not connected to its network.
	ErrNoPeers = errors.New("no gossip peer")
	// ErrBudget reports that the node has published all that it may this minute.
	ErrBudget = outbox.ErrBudget
)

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
