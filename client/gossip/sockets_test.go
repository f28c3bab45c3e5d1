package gossip

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

func loopbackCarrier(t testing.TB, transport string) *Node {
	return start(t, Config{Carry: true, Listen: []string{"/ip4/127.0.0.1" + transport}, Network: loopback})
}

// meet has two nodes find each other through hub, and exchange signals.
func meet(t *testing.T, hub, a, b *Node) {
	t.Helper()
	room := wire.NewRoomID()
	host, guest := hostRoom(t, a, room), join(t, b, room)
	if got := receive(t, guest.Announcements()); got.Host != a.key.ID() {
		t.Fatalf("announcement = %+v", got)
	}
	waitCarried(t, hub, room, 2)
	guest.call(host)
}

func TestPlayersWhoKnowOnlyTheBootstrapNode(t *testing.T) {
	for name, transport := range map[string]string{"TCP": "/tcp/0", "QUIC": "/udp/0/quic-v1", "WebSocket": "/tcp/0/ws"} {
		t.Run(name, func(t *testing.T) {
			hub := loopbackCarrier(t, transport)
			config := Config{Bootstrap: hub.Addrs(), Network: loopback}
			a, b := start(t, config), start(t, config)
			meet(t, hub, a, b)
			conns := a.host.Network().Conns()
			if len(conns) != 1 || !strings.HasPrefix(conns[0].LocalMultiaddr().String(), "/ip4/127.0.0.1/") || len(a.ListenAddrs()) != 0 || !a.Private() {
				t.Errorf("connections = %v, listening on %v, private = %v", conns, a.ListenAddrs(), a.Private())
			}
		})
	}
}

func stockHost(t *testing.T, options ...libp2p.Option) host.Host {
	t.Helper()
	h, err := libp2p.New(append(options, libp2p.Transport(tcp.NewTCPTransport), libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"), libp2p.DisableMetrics())...)
	check(t, err)
	t.Cleanup(func() { check(t, h.Close()) })
	return h
}

func TestOnTheGamesOwnHost(t *testing.T) {
	hub, own := loopbackCarrier(t, "/tcp/0"), stockHost(t)
	config := Config{Host: own, Bootstrap: hub.Addrs(), Network: loopback}
	before := own.Mux().Protocols()
	for range 2 { // The host outlives one node, and takes another.
		node := start(t, config)
		meet(t, hub, node, start(t, Config{Bootstrap: hub.Addrs(), Network: loopback}))
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), "already runs") {
			t.Errorf("a second node on the host: error = %v", err)
		}
		check(t, node.Close())
		if after := own.Mux().Protocols(); !slices.Equal(after, before) {
			t.Errorf("protocols after Close = %v, want %v", after, before)
		}
	}
	secp, _, err := crypto.GenerateSecp256k1Key(nil)
	check(t, err)
	for says, config := range map[string]Config{
		"another key": {Host: own, Key: identity.Generate()},
		"Ed25519":     {Host: stockHost(t, libp2p.Identity(secp))},
		"listeners":   {Host: own, Listen: []string{"/ip4/127.0.0.1/tcp/0"}},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("error = %v, want one that says %q", err, says)
		}
	}
}

func TestThroughACircuitRelay(t *testing.T) {
	middle := stockHost(t)
	service, err := relay.New(middle) // With its default limits on time and bytes.
	check(t, err)
	t.Cleanup(func() { check(t, service.Close()) })
	room := wire.NewRoomID()
	host := hostRoom(t, start(t, Config{Relays: withPeer(middle.Addrs(), middle.ID()), Network: loopback}), room)
	addrs := host.node.Addrs()
	if len(addrs) != 1 || !strings.Contains(addrs[0], "/p2p-circuit/") {
		t.Fatalf("Addrs = %v, want only the circuit", addrs)
	}
	guest := join(t, start(t, Config{Network: loopback}), room, addrs...)
	receive(t, guest.Announcements())
	guest.call(host)
	if guest.node.Private() {
		t.Error("a node with a relayed peer is private")
	}
}

func TestATakenPortIsAnError(t *testing.T) {
	taken := loopbackCarrier(t, "/tcp/0").host.Network().ListenAddresses()
	listen := []string{"/ip4/127.0.0.1/udp/0/quic-v1"}
	for _, addr := range taken {
		if hasHostAndPort(addr) {
			listen = append(listen, addr.String())
		}
	}
	if _, err := New(Config{Listen: listen, Network: loopback}); err == nil || !strings.Contains(err.Error(), listen[1]) {
		t.Errorf("error = %v, want one that names the address", err)
	}
}

func TestOneOfTwoNodesWithOneKeyStops(t *testing.T) {
	for _, transport := range []string{"/tcp/0", "/tcp/0/ws"} {
		hub := loopbackCarrier(t, transport)
		first := start(t, Config{Bootstrap: hub.Addrs(), Network: loopback})
		waitOnline(t, hub)
		waitOnline(t, first)
		second := start(t, Config{Key: first.key, Bootstrap: hub.Addrs(), Network: loopback})
		// Which of them is evicted twice first depends on the scheduler.
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		var waiting sync.WaitGroup
		for _, n := range []*Node{first, second} {
			waiting.Go(func() {
				_ = n.await(ctx, func() bool { return errors.Is(n.offline(), dialer.ErrDuplicateKey) })
				cancel()
			})
		}
		waiting.Wait()
		if cancel(); errors.Is(ctx.Err(), context.DeadlineExceeded) {
			t.Errorf("%s: neither node names the shared key", transport)
		}
	}
}
