package gossip

import (
	"testing"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"

	"github.com/roomlink/roomlink/internal/wire"
)

// carried counts the scope topics that pubsub has joined.
func carried(n *Node) int {
	n.publishing.Lock()
	defer n.publishing.Unlock()
	return len(n.joined) - 1
}

func TestTwoBootstrapNodesCarryARoomAndThenLeaveIt(t *testing.T) {
	simulate(t, func(w world) {
		first, room := w.carrier(), wire.NewRoomID()
		host := hostRoom(w, w.player(first), room)
		second := w.carrier(first.Addrs()...)
		w.pass(time.Second)
		guest := join(w, start(w, Config{Bootstrap: second.ListenAddrs(), Network: w.machine(0)}), room)
		receive(w, guest.Announcements())
		guest.call(host)
		check(w, guest.Close())
		check(w, host.node.Close())
		w.pass(2*linger + 4*tick)
		if a, b := carried(first), carried(second); a+b != 0 {
			w.Errorf("%d and %d topics are still carried", a, b)
		}
	})
}

func TestOnePeerGetsOnlyItsShareOfTopics(t *testing.T) {
	simulate(t, func(w world) {
		hub := w.carrier()
		greedy := w.outsider(hub)
		for _, name := range []string{"/another/rooms/v1", wire.DefaultRoot.ScopeTopic("lobby")} {
			greedy.subscribe(name)
		}
		w.pass(time.Second)
		if got := carried(hub); got != 0 {
			w.Errorf("%d foreign topics are carried", got)
		}
		var topics []*pubsub.Subscription
		for range 2 * maxScopes {
			topics = append(topics, greedy.subscribe(wire.DefaultRoot.ScopeTopic(wire.NewRoomID().Scope())))
		}
		w.pass(5 * time.Second)
		if got := carried(hub); got != maxScopes {
			w.Errorf("%d topics are carried, want %d", got, maxScopes)
		}
		room, a, b := wire.NewRoomID(), w.player(hub), w.player(hub)
		join(w, a, room).call(join(w, b, room))
		for _, topic := range topics {
			topic.Cancel()
		}
		w.pass(linger + 3*tick)
		if got, borrowed := carried(hub), locked(hub, func() int { return hub.borrowings }); got != 1 || borrowed != 0 {
			w.Errorf("%d topics are carried and %d borrowed, want only the one in use", got, borrowed)
		}
	})
}

func TestIdleScopesMakeWayButUsedOnesDoNot(t *testing.T) {
	set, first := newScopeSet(true), wire.NewRoomID().Scope()
	set.acquire(first)
	for range maxCarried - 1 {
		set.acquire(wire.NewRoomID().Scope())
	}
	extra := wire.NewRoomID().Scope()
	if joined := len(set.changes()); joined != maxCarried || set.acquire(extra) || !set.acquire(first) {
		t.Fatalf("%d scopes were joined, and a full set must take known ones only", joined)
	}
	set.release(first, time.Now())
	set.release(first, time.Now())
	acquired := set.acquire(extra)
	if changes := set.changes(); !acquired || len(changes) != 2 || changes[first] || !changes[extra] {
		t.Errorf("changes = %v, want the idle scope replaced", changes)
	}
}
