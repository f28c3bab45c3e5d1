//go:build !js

package client_test

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/quic-go/quic-go"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/gossip"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/roomtest"
)

// gossipWorld is a world with a bootstrap node.
type gossipWorld struct {
	*roomtest.World
	t          *testing.T
	hub        *gossip.Node
	hubMachine *roomtest.Machine
	hubKey     *identity.Key
}

func withGossip(t *testing.T, world *roomtest.World) *gossipWorld {
	w := &gossipWorld{World: world, t: t, hubMachine: world.Machine(roomtest.MachineConfig{}), hubKey: identity.Generate()}
	w.startHub()
	return w
}

func inGossipWorld(t *testing.T, config roomtest.Config, test func(*testing.T, *gossipWorld)) {
	t.Helper()
	inWorld(t, config, func(t *testing.T, world *roomtest.World) { test(t, withGossip(t, world)) })
}

func inBothKindsOverGossip(t *testing.T, config roomtest.Config, test func(*testing.T, *gossipWorld, client.RoomConfig)) {
	t.Helper()
	inBothKinds(t, config, func(t *testing.T, world *roomtest.World, room client.RoomConfig) { test(t, withGossip(t, world), room) })
}

func (w *gossipWorld) startHub() {
	w.hub = w.node(w.hubMachine, gossip.Config{Key: w.hubKey, Carry: true, Listen: []string{"/ip4/0.0.0.0/udp/4001/quic-v1"}})
}

func (w *gossipWorld) node(machine *roomtest.Machine, config gossip.Config) *gossip.Node {
	w.t.Helper()
	config.Network = machine.Network()
	node, err := gossip.New(config)
	must(w.t, err)
	w.t.Cleanup(func() { must(w.t, node.Close()) })
	return node
}

// start adds a player whose node is still connecting. It has only the servers
// that config names.
func (w *gossipWorld) start(config roomtest.PlayerConfig, bootstrap ...string) *roomtest.Player {
	config.On = w.Machine(config.MachineConfig)
	config.Client.Gossip = w.node(config.On, gossip.Config{Key: config.Client.Key, Bootstrap: bootstrap})
	return w.seat(config)
}

func (w *gossipWorld) seat(config roomtest.PlayerConfig) *roomtest.Player {
	config.Client.Servers = append([]string{}, config.Client.Servers...)
	player := w.Player(config)
	w.t.Cleanup(func() { _ = player.Close() }) // Before its node.
	return player
}

// connected adds a player whose node has reached the bootstrap node.
func (w *gossipWorld) connected(config client.Config) *roomtest.Player {
	defer time.Sleep(10 * rtt)
	return w.start(roomtest.PlayerConfig{Client: config}, w.hub.Addrs()...)
}

func (w *gossipWorld) player() *roomtest.Player { return w.connected(client.Config{}) }

func (w *gossipWorld) room(n int, config client.RoomConfig, settings client.Config) []*roomtest.Player {
	var players []*roomtest.Player
	for range n {
		players = append(players, w.connected(settings))
	}
	w.Gather(config, players...)
	return players
}

// serverToo gives a player the world's first server beside gossip.
func (w *gossipWorld) serverToo() client.Config {
	return client.Config{Servers: []string{w.Servers[0].URL}}
}

// announce has a node without a client claim a room. It answers nobody.
func (w *gossipWorld) announce(room string, announcement dialer.Announcement) dialer.Topic {
	node := w.node(w.Machine(roomtest.MachineConfig{}), gossip.Config{Bootstrap: w.hub.Addrs()})
	topic, err := node.Join(session.RoomID(room).Scope(), nil)
	must(w.t, err)
	announcement.GossipSignaling = true
	must(w.t, topic.Announce(announcement))
	return topic
}

// flood has a stock libp2p node send the bootstrap node signed announcements, all at once.
func (w *gossipWorld) flood(count int) {
	t, key, stack := w.t, identity.Generate(), w.Machine(roomtest.MachineConfig{}).Network().Stack
	private, err := crypto.UnmarshalEd25519PrivateKey(key.PrivateKey())
	must(t, err)
	var sockets *quicreuse.ConnManager
	host, err := libp2p.New(libp2p.Identity(private), libp2p.NoListenAddrs, libp2p.Transport(libp2pquic.NewTransport),
		libp2p.QUICReuse(func(reset quic.StatelessResetKey, token quic.TokenGeneratorKey) (_ *quicreuse.ConnManager, err error) {
			sockets, err = quicreuse.NewConnManager(reset, token, quicreuse.OverrideListenUDP(func(network string, addr *net.UDPAddr) (net.PacketConn, error) {
				return stack.ListenPacket(t.Context(), network, addr.String())
			}))
			return sockets, err
		}))
	must(t, err)
	t.Cleanup(func() { _, _ = host.Close(), sockets.Close() })
	router, err := pubsub.NewFloodSub(t.Context(), host, pubsub.WithPeerOutboundQueueSize(count))
	must(t, err)
	topic, err := router.Join(wire.DefaultRoot.RoomsTopic())
	must(t, err)
	hub, err := peer.AddrInfoFromString(w.hub.Addrs()[0])
	must(t, err)
	must(t, host.Connect(t.Context(), *hub))
	time.Sleep(time.Second)
	for range count {
		room := wire.RoomAnnounce{Room: wire.NewRoomID(), Host: key.ID(), Version: "-", Track: "-", MaxPlayers: 8, Public: true, State: "waiting", TTL: 120_000}
		data, err := wire.DefaultRoot.EncodeRoom(key, room, time.Now(), wire.NewNonce())
		must(t, err)
		must(t, topic.Publish(t.Context(), data))
	}
}

// wayIn is the least that a newcomer needs: the id of an open room, or the invite.
func wayIn(room *client.Room, config client.RoomConfig) string {
	if config.Open {
		return room.ID()
	}
	return room.Invite()
}

// meter counts the signals that a node takes, and those that it refuses.
type meter struct {
	dialer.Gossip
	sent, refused atomic.Int64
}

type meteredTopic struct {
	dialer.Topic
	*meter
}

func (m *meter) Join(scope session.Scope, bootstrap []string) (dialer.Topic, error) {
	topic, err := m.Gossip.Join(scope, bootstrap)
	return meteredTopic{topic, m}, err
}

func (t meteredTopic) Send(signal session.Signal) error {
	err := t.Topic.Send(signal)
	if err != nil {
		t.refused.Add(1)
	} else {
		t.sent.Add(1)
	}
	return err
}

func (w *gossipWorld) metered(config roomtest.PlayerConfig) (*roomtest.Player, *meter) {
	config.On = w.Machine(config.MachineConfig)
	m := &meter{Gossip: w.node(config.On, gossip.Config{Bootstrap: w.hub.Addrs()})}
	config.Client.Gossip = m
	defer time.Sleep(10 * rtt)
	return w.seat(config), m
}
