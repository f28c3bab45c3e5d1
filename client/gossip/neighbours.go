package gossip

import (
	"bytes"
	"slices"
	"time"

	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	p2pnet "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"golang.org/x/time/rate"

	"github.com/roomlink/roomlink/internal/wire"
)

// maxBorrowings bounds the subscriptions that are remembered for all strangers
// together, beyond maxScopes each. Only a bootstrap node has so many.
const maxBorrowings = 8 * maxCarried

// neighbour mirrors what pubsub knows of one connected peer, because pubsub
// silently drops a message for a topic on which it knows nobody.
type neighbour struct {
	id    peer.ID
	open  bool // pubsub has a stream to it.
	rooms bool // It subscribes to the rooms topic.
	// scopes holds its other subscriptions: true for those carried on its behalf.
	scopes  map[wire.Scope]bool
	carried int
	// demands paces it, since all peers are told of each topic that is carried.
	demands *rate.Limiter
	// holds and carrier say that it serves announcements, and is a bootstrap node.
	holds, carrier bool
	queries        *rate.Limiter
	list           listState
	// clock is the time in its latest answer, which came at clockRead. A difference
	// would not do, since the player may then correct this machine's clock.
	clock, clockRead time.Time
	// owed is our last message for it, until that is written.
	owed []byte
}

func (nb *neighbour) online() bool { return nb.open && nb.rooms }

func (nb *neighbour) hears(scope wire.Scope) bool {
	_, subscribed := nb.scopes[scope]
	return nb.open && subscribed
}

// heard reports whether a message in scope would go anywhere.
func (n *Node) heard(scope wire.Scope) bool {
	for _, nb := range n.neighbours {
		if nb.hears(scope) {
			return true
		}
	}
	return false
}

func (n *Node) neighbour(id peer.ID) *neighbour {
	nb := n.neighbours[id]
	if nb == nil {
		nb = &neighbour{
			id: id, scopes: map[wire.Scope]bool{},
			demands: rate.NewLimiter(2, maxScopes), queries: rate.NewLimiter(queriesPerSecond, queryBurst),
		}
		n.neighbours[id] = nb
	}
	return nb
}

// alter applies change to a neighbour, and draws the consequences.
func (n *Node) alter(id peer.ID, change func(*neighbour)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	nb := n.neighbour(id)
	was := nb.online()
	change(nb)
	switch is := nb.online(); {
	case is && !was:
		// Either this node was cut off, or a bootstrap node may have lost its table.
		if n.online++; n.online == 1 || n.chosen(id) {
			n.outbox.Refresh()
		}
	case was && !is:
		n.online--
	}
	n.carryFor(nb)
	n.notify()
	poke(n.wakeup)
}

// subscribed records a neighbour's subscriptions, and returns those that pubsub
// may record too.
func (n *Node) subscribed(id peer.ID, changes []*pb.RPC_SubOpts) []*pb.RPC_SubOpts {
	n.alter(id, func(nb *neighbour) {
		trusted := n.chosen(id)
		changes = slices.DeleteFunc(changes, func(change *pb.RPC_SubOpts) bool {
			if change.GetTopicid() == n.root.RoomsTopic() {
				nb.rooms = change.GetSubscribe()
				return false
			}
			scope, ours := n.root.ScopeOf(change.GetTopicid())
			if ours && !change.GetSubscribe() {
				n.removeScope(nb, scope)
				return false
			}
			return !ours || !n.addScope(nb, scope, trusted)
		})
	})
	return changes
}

func (n *Node) addScope(nb *neighbour, scope wire.Scope, trusted bool) bool {
	if _, known := nb.scopes[scope]; known {
		return true
	}
	if len(nb.scopes) >= maxScopes {
		// At its limit, a bootstrap node may join a topic before it leaves another.
		if len(nb.scopes) >= 2*maxCarried || !trusted && n.borrowings >= maxBorrowings {
			return false
		}
		n.borrowings++
	}
	nb.scopes[scope] = false
	return true
}

func (n *Node) removeScope(nb *neighbour, scope wire.Scope) {
	carried, known := nb.scopes[scope]
	if known && len(nb.scopes) > maxScopes {
		n.borrowings--
	}
	if carried {
		nb.carried--
		n.scopes.release(scope, time.Now())
	}
	delete(nb.scopes, scope)
}

// carryFor makes a bootstrap node join a player's topics. Those of another
// bootstrap node do not count, or two of them would keep each other's forever.
func (n *Node) carryFor(nb *neighbour) {
	if !n.carry || !nb.open || nb.carrier {
		return
	}
	for scope, carried := range nb.scopes {
		if carried {
			continue
		}
		if nb.carried == maxScopes || !nb.demands.Allow() {
			return
		}
		if n.scopes.acquire(scope) {
			nb.scopes[scope] = true
			nb.carried++
		}
	}
}

func (n *Node) opened(id peer.ID) {
	holds, carrier := n.speaks(id, n.heldProtocol()), n.speaks(id, n.carrierProtocol())
	n.alter(id, func(nb *neighbour) { nb.open, nb.holds, nb.carrier = true, holds, carrier })
}

func (n *Node) speaks(id peer.ID, wanted protocol.ID) bool {
	found, err := n.host.Peerstore().FirstSupportedProtocol(id, wanted)
	return err == nil && found == wanted
}

// lost forgets a neighbour's subscriptions at the moment that pubsub does.
func (n *Node) lost(id peer.ID) {
	var had []*pb.RPC_SubOpts
	n.alter(id, func(nb *neighbour) {
		if nb.rooms {
			had = append(had, &pb.RPC_SubOpts{Subscribe: new(true), Topicid: new(n.root.RoomsTopic())})
		}
		for scope := range nb.scopes {
			had = append(had, &pb.RPC_SubOpts{Subscribe: new(true), Topicid: new(n.root.ScopeTopic(scope))})
		}
		nb.open = false
		n.forget(nb)
	})
	n.streams.forgotten(id, had)
}

func (n *Node) forget(nb *neighbour) {
	for scope := range nb.scopes {
		n.removeScope(nb, scope)
	}
	delete(n.neighbours, nb.id)
}

func (n *Node) sweepNeighbours() {
	for id, nb := range n.neighbours {
		// pubsub reports no loss for a peer to which it never had a stream.
		if !nb.open && n.host.Network().Connectedness(id) == p2pnet.NotConnected {
			n.forget(nb)
		} else {
			n.carryFor(nb)
		}
	}
}

// written notes that messages went out to a neighbour.
func (n *Node) written(id peer.ID, messages []*pb.Message) {
	for _, message := range messages {
		if peer.ID(message.GetFrom()) != n.host.ID() {
			continue
		}
		n.mu.Lock()
		if nb := n.neighbours[id]; nb != nil && bytes.Equal(nb.owed, message.GetData()) {
			nb.owed = nil
			n.notify()
		}
		n.mu.Unlock()
	}
}
