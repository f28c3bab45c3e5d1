package gossip

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	rtt = 50 * time.Millisecond
	// patience bounds a wait that should not last. It is under a repeat's 30 s.
	patience = 20 * time.Second
)

var loopback = network.Config{Loopback: true}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is a virtual network on a virtual clock.
type world struct {
	*testing.T
	net *simnet.Network
}

func simulate(t *testing.T, test func(w world)) {
	synctest.Test(t, func(t *testing.T) {
		w := world{t, simnet.New(simnet.Config{RTT: rtt})}
		t.Cleanup(w.net.Close)
		test(w)
	})
}

// pass lets virtual time go by.
func (world) pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func (w world) machine(nat simnet.NAT) network.Config {
	return network.Config{Stack: w.net.AddHost(simnet.HostConfig{NAT: nat})}
}

func (w world) carrier(bootstrap ...string) *Node {
	return start(w, Config{Carry: true, Bootstrap: bootstrap, Network: w.machine(simnet.Open)})
}

// newcomer returns a node that is still connecting, and that no other can dial.
func (w world) newcomer(bootstrap *Node) *Node {
	return start(w, Config{Bootstrap: bootstrap.Addrs(), Network: w.machine(simnet.Symmetric)})
}

func (w world) player(bootstrap *Node) *Node {
	n := w.newcomer(bootstrap)
	waitOnline(w, n)
	w.pass(rtt)
	return n
}

func (w world) within(limit time.Duration, what string, f func()) {
	w.Helper()
	began := time.Now()
	f()
	took := time.Since(began)
	w.Logf("%s: %v", what, took)
	if took > limit {
		w.Errorf("%s took %v of virtual time, want at most %v", what, took, limit)
	}
}

func start(t testing.TB, config Config) *Node {
	t.Helper()
	n, err := New(config)
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })
	return n
}

// waitFor waits until done, which runs under the node's lock, is true.
func waitFor(t testing.TB, n *Node, what string, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if n.await(ctx, done) != nil {
		t.Fatalf("gave up waiting until %s", what)
	}
}

func waitOnline(t testing.TB, n *Node) {
	t.Helper()
	waitFor(t, n, "the node has a peer", func() bool { return n.online > 0 })
}

// waitCarried waits until n knows of count peers on a room's topic.
func waitCarried(t testing.TB, n *Node, room wire.RoomID, count int) {
	t.Helper()
	waitFor(t, n, "the room's topic has its peers", func() bool {
		heard := 0
		for _, nb := range n.neighbours {
			if nb.hears(room.Scope()) {
				heard++
			}
		}
		return heard >= count
	})
}

// seat is a node in a room.
type seat struct {
	*topic
	t testing.TB
}

func join(t testing.TB, n *Node, room wire.RoomID, bootstrap ...string) seat {
	t.Helper()
	joined, err := n.Join(room.Scope(), bootstrap)
	check(t, err)
	return seat{joined.(*topic), t}
}

func hostRoom(t testing.TB, n *Node, room wire.RoomID) seat {
	t.Helper()
	s := join(t, n, room)
	check(t, s.Announce(dialer.Announcement{Public: true, GossipSignaling: true, Players: 1, MaxPlayers: 8}))
	return s
}

func (s seat) offer(to seat, sdp string) error {
	signal, err := wire.SignSignal(s.node.key, s.scope, to.node.key.ID(), session.Message{Type: session.Offer, SDP: sdp}, s.Now(), wire.NewNonce())
	check(s.t, err)
	return s.Send(signal)
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatalf("no %T arrived", *new(T))
		panic("unreachable")
	}
}

var calls int

// call sends a signal each way.
func (s seat) call(to seat) {
	s.t.Helper()
	for _, pair := range [][2]seat{{s, to}, {to, s}} {
		calls++
		sdp := fmt.Sprint("v=", calls)
		check(s.t, pair[0].offer(pair[1], sdp))
		got := receive(s.t, pair[1].signals)
		check(s.t, got.Verify(s.Now()))
		if got.Message.SDP != sdp || got.Signer != pair[0].node.key.ID() {
			s.t.Fatalf("received %+v, want %s from %s", got, sdp, pair[0].node.key)
		}
	}
}

func list(t testing.TB, n *Node) []dialer.Announcement {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	rooms, err := n.Rooms(ctx)
	check(t, err)
	return rooms
}

func locked[T any](n *Node, read func() T) T {
	n.mu.Lock()
	defer n.mu.Unlock()
	return read()
}
