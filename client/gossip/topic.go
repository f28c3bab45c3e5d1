package gossip

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/gossip/internal/roomtable"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	// For a reader that has stopped, the newest signals and the oldest rosters
	// are dropped.
	maxUnreadSignals = 256
	maxUnreadRosters = 16
	// maxInviteAddrs is how many bootstrap addresses one Join takes.
	maxInviteAddrs = 32
)

// topic is one scope as a session.Transport. Node.mu guards all but the channels.
type topic struct {
	node  *Node
	scope wire.Scope
	room  wire.RoomID // Empty in a match's scope.

	signals       chan *wire.Signal
	rosters       chan []identity.PeerID
	announcements chan dialer.Announcement
	closed        chan struct{}

	keepers    []*keeper
	asked      map[*neighbour]bool       // For the room's announcements.
	reached    map[*neighbour]bool       // Chosen peers that are on the topic.
	told       map[identity.PeerID]int64 // When each host signed what the reader has.
	announcing bool
	roster     []identity.PeerID
}

// Join subscribes to a scope without blocking, and also keeps connected to
// bootstrap until the topic is closed. An address there that the guard refuses
// does not fail the call, since another route may work: the topic's Err names it.
func (n *Node) Join(scope session.Scope, bootstrap []string) (dialer.Topic, error) {
	if !scope.Valid() {
		return nil, fmt.Errorf("invalid scope %q", scope)
	}
	peers, err := parsePeers(bootstrap[:min(len(bootstrap), maxInviteAddrs)])
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.closed:
		return nil, net.ErrClosed
	case n.topics[scope] != nil:
		return nil, fmt.Errorf("this node is already in %s: each player needs a node of its own", scope)
	case !n.scopes.acquire(scope):
		return nil, fmt.Errorf("this node is already in %d scopes", n.scopes.limit)
	}
	t := &topic{
		node: n, scope: scope,
		signals:       make(chan *wire.Signal, maxUnreadSignals),
		rosters:       make(chan []identity.PeerID, maxUnreadRosters),
		announcements: make(chan dialer.Announcement, roomtable.MaxHosts),
		closed:        make(chan struct{}),
		asked:         map[*neighbour]bool{},
		reached:       map[*neighbour]bool{},
	}
	n.topics[scope] = t
	if room, ok := strings.CutPrefix(string(scope), "room:"); ok {
		t.room = wire.RoomID(room)
		n.table.Watch(t.room)
		t.update()
	}
	t.connect(peers)
	poke(n.wakeup)
	return t, nil
}

// connect keeps as many of an invite's peers as there is room for.
func (t *topic) connect(peers []peer.AddrInfo) {
	n := t.node
	for _, k := range n.keepers {
		if k.err != nil {
			poke(k.check) // A player is waiting, so the backoff is cut short.
		}
	}
	free := max(0, maxKeepers-len(n.keepers))
	for _, info := range peers[:min(len(peers), free)] {
		if k := n.keep(info, asBootstrap); k != nil {
			t.keepers = append(t.keepers, k)
		}
	}
}

func (t *topic) String() string { return "gossip" }

func (t *topic) Now() time.Time { return t.node.now() }

func (t *topic) Reach(identity.PeerID) session.Reach {
	if t.isClosed() {
		return session.Unreachable
	}
	return session.Broadcast
}

func (t *topic) isClosed() bool {
	select {
	case <-t.closed:
		return true
	default:
		return false
	}
}

// change runs f under the node's lock unless the topic is closed, and has the
// node publish what follows from it.
func (t *topic) change(f func() error) error {
	t.node.mu.Lock()
	defer t.node.mu.Unlock()
	if t.isClosed() {
		return net.ErrClosed
	}
	defer poke(t.node.wakeup)
	return f()
}

func (t *topic) Send(signal session.Signal) error {
	n := t.node
	if signal.Scope != t.scope || signal.Signer != n.key.ID() {
		return errors.New("gossip: a topic carries only its own scope's signals, signed with its node's key")
	}
	data, err := n.root.EncodeSignal(signal)
	if err != nil {
		return err
	}
	return t.change(func() error { return n.outbox.Send(t.scope, signal.Target, data, time.Now()) })
}

// resendToNewcomers covers a signal that left through the first bootstrap node
// to connect, while its target is behind another.
func (t *topic) resendToNewcomers() {
	maps.DeleteFunc(t.reached, func(nb *neighbour, _ bool) bool { return !nb.hears(t.scope) })
	for _, k := range t.node.keepers {
		if nb := t.node.neighbours[k.peer.ID]; nb != nil && nb.hears(t.scope) && !t.reached[nb] {
			t.reached[nb] = true
			t.node.outbox.Resend(t.scope)
		}
	}
}

func (t *topic) accept(signal *wire.Signal) {
	t.node.outbox.Heard(t.scope, signal.Signer)
	select {
	case t.signals <- signal:
	default:
	}
}

func (t *topic) Receive() (session.Delivery, error) {
	if !t.isClosed() {
		select {
		case signal := <-t.signals:
			return session.Delivery{Signal: signal}, nil
		case roster := <-t.rosters:
			return session.Delivery{Roster: roster}, nil
		case <-t.closed:
		}
	}
	return session.Delivery{}, net.ErrClosed
}

func (t *topic) Err() error {
	t.node.mu.Lock()
	defer t.node.mu.Unlock()
	if t.isClosed() {
		return net.ErrClosed
	}
	if n := t.node; t.announcing && n.online == 0 && len(n.keepers) == 0 && !n.borrowed {
		return nil // The room's invite leads straight to this node.
	}
	return t.node.offline()
}

func (t *topic) Probe() {
	t.node.mu.Lock()
	defer t.node.mu.Unlock()
	for _, k := range t.node.keepers {
		if k.purpose != asLAN {
			poke(k.probe)
		}
	}
}

func (t *topic) Close() error {
	_ = t.change(func() error { // Its one error is that the topic is closed already.
		t.release()
		return nil
	})
	return nil
}

// release ends an open topic. The caller holds the node's lock.
func (t *topic) release() {
	n, now := t.node, time.Now()
	delete(n.topics, t.scope)
	close(t.closed)
	close(t.announcements)
	if t.announcing {
		// Our own table must not serve the room while the goodbye waits for a peer.
		_, err := n.sign(wire.RoomClose{Room: t.room, Reason: wire.HostLeft})
		n.report(err)
	}
	n.outbox.Withdraw(t.scope, now)
	n.table.Unwatch(t.room)
	n.scopes.release(t.scope, now)
	for _, k := range t.keepers {
		k.users--
		k.released = now
	}
}
