package gossip

import (
	"bytes"
	"context"
	"encoding/binary"
	"testing"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/crypto"
	p2pnet "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-msgio"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/wire"
)

var roomsTopic = wire.DefaultRoot.RoomsTopic()

// outsider is a stock GossipSub node, which checks nothing and sends anything.
type outsider struct {
	w      world
	key    *identity.Key
	pubsub *pubsub.PubSub
	topics map[string]*pubsub.Topic
	rooms  *pubsub.Subscription
}

// bareHost returns a libp2p host that runs nothing, and a call that connects it.
func (w world) bareHost(key *identity.Key, to *Node) (h *ownHost, connect func()) {
	settings, err := Config{Key: key, Network: w.machine(simnet.Open)}.check()
	check(w, err)
	open := &gate{open: map[string]int{}}
	h, err = newHost(&settings, open)
	check(w, err)
	w.Cleanup(func() { check(w, h.Close()) })
	peers, err := parsePeers(to.ListenAddrs())
	check(w, err)
	open.permit(peers[0].Addrs)
	return h, func() { check(w, h.Connect(w.Context(), peers[0])) }
}

func (w world) outsider(to *Node, setUp ...func(*ownHost)) *outsider {
	o := &outsider{w: w, key: identity.Generate(), topics: map[string]*pubsub.Topic{}}
	h, connect := w.bareHost(o.key, to)
	for _, f := range setUp {
		f(h)
	}
	var err error
	o.pubsub, err = pubsub.NewGossipSub(w.Context(), h, pubsub.WithFloodPublish(true), pubsub.WithPeerOutboundQueueSize(1<<14))
	check(w, err)
	o.rooms = o.subscribe(roomsTopic)
	connect()
	w.pass(2 * time.Second)
	return o
}

func (o *outsider) subscribe(name string) *pubsub.Subscription {
	topic, err := o.pubsub.Join(name)
	check(o.w, err)
	o.topics[name] = topic
	subscription, err := topic.Subscribe(pubsub.WithBufferSize(256))
	check(o.w, err)
	return subscription
}

// publish sends data with source as its libp2p source.
func (o *outsider) publish(source *identity.Key, data []byte) {
	private, err := crypto.UnmarshalEd25519PrivateKey(source.PrivateKey())
	check(o.w, err)
	id, err := peer.IDFromPrivateKey(private)
	check(o.w, err)
	check(o.w, o.topics[roomsTopic].Publish(o.w.Context(), data, pubsub.WithSecretKeyAndPeerId(private, id)))
}

// drain returns what arrives on the rooms topic until that falls silent.
func (o *outsider) drain() (got [][]byte) {
	for {
		ctx, cancel := context.WithTimeout(o.w.Context(), 3*time.Second)
		message, err := o.rooms.Next(ctx)
		cancel()
		if err != nil {
			return got
		}
		got = append(got, message.GetData())
	}
}

func announcement(t testing.TB, key *identity.Key, at time.Time) []byte {
	t.Helper()
	data, err := wire.DefaultRoot.EncodeRoom(key, wire.RoomAnnounce{
		Room: wire.NewRoomID(), Host: key.ID(), Version: "1", Track: "oval", MaxPlayers: 8, Public: true, State: "waiting", TTL: wire.GossipTTL.Milliseconds(),
	}, at, wire.NewNonce())
	check(t, err)
	return data
}

func forged(data []byte) []byte { return bytes.Replace(data, []byte("oval"), []byte("ring"), 1) }

func TestBadMessagesAreNotRelayed(t *testing.T) {
	simulate(t, func(w world) {
		hub := w.carrier()
		sender, listener := w.outsider(hub), w.outsider(hub)
		key, now := sender.key, time.Now()
		signal, err := wire.SignSignal(key, wire.NewRoomID().Scope(), key.ID(), wire.Message{Type: wire.Offer, SDP: "v=0"}, now, wire.NewNonce())
		check(w, err)
		misplaced, err := wire.DefaultRoot.EncodeSignal(signal)
		check(w, err)
		first, last := announcement(w, key, now), announcement(w, key, now)
		for _, data := range [][]byte{
			first,
			first,
			make([]byte, wire.MaxGossipBytes+1),
			[]byte("not CBOR"),
			misplaced,
			announcement(w, identity.Generate(), now),
			announcement(w, key, now.Add(-time.Minute)),
			forged(announcement(w, key, now)),
			last,
		} {
			sender.publish(key, data)
		}
		if got := listener.drain(); len(got) != 2 || !bytes.Equal(got[0], first) || !bytes.Equal(got[1], last) {
			w.Errorf("%d messages were relayed, want the two good ones", len(got))
		}
	})
}

func TestAForgerIsShutOut(t *testing.T) {
	simulate(t, func(w world) {
		hub := w.carrier()
		forger := w.outsider(hub)
		for range 20 {
			forger.publish(forger.key, forged(announcement(w, forger.key, time.Now())))
		}
		w.pass(2 * time.Second)
		forger.publish(forger.key, announcement(w, forger.key, time.Now()))
		w.pass(time.Second)
		if rooms := list(w, hub); len(rooms) != 0 {
			w.Errorf("rooms = %+v, want the forger to be ignored", rooms)
		}
	})
}

func TestAFloodOfTheRoomsTopicStopsNobody(t *testing.T) {
	for name, source := range map[string]func(*outsider) *identity.Key{
		"by a neighbour":      func(o *outsider) *identity.Key { return o.key },
		"through a neighbour": func(*outsider) *identity.Key { return identity.Generate() },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w world) {
				hub, room := w.carrier(), wire.NewRoomID()
				flooder, hostNode, guestNode := w.outsider(hub), w.player(hub), w.player(hub)
				key := source(flooder)
				for range 1500 {
					flooder.publish(key, announcement(w, key, time.Now()))
				}
				w.pass(rtt)
				w.within(3*rtt+slack, "a join during the flood", func() { join(w, guestNode, room).call(hostRoom(w, hostNode, room)) })
				w.pass(3 * time.Second)
				if got := len(list(w, guestNode)); got != wire.MaxSourceMessages+1 {
					w.Errorf("%d rooms are listed, want the flooder's share and the real one", got)
				}
				// It was ignored rather than penalised, so the next minute it is heard again.
				w.pass(wire.SourceWindow)
				flooder.publish(key, announcement(w, key, time.Now()))
				w.pass(2 * rtt)
				if got := len(list(w, guestNode)); got != wire.MaxSourceMessages+2 {
					w.Errorf("%d rooms are listed a minute later", got)
				}
			})
		})
	}
}

func TestHeldAnnouncementsAreVerified(t *testing.T) {
	simulate(t, func(w world) {
		node, key := start(w, Config{Network: w.machine(simnet.Open)}), identity.Generate()
		held := [][]byte{
			announcement(w, key, time.Now().Add(-wire.GossipTTL-time.Second)),
			announcement(w, key, time.Now().Add(time.Hour)),
			announcement(w, key, time.Now().Add(-90*time.Second)),
			forged(announcement(w, key, time.Now())),
		}
		w.outsider(node, func(h *ownHost) {
			h.SetStreamHandler(node.heldProtocol(), func(stream p2pnet.Stream) {
				_ = binary.Write(stream, binary.BigEndian, time.Now().UnixMilli())
				for _, raw := range held {
					_ = msgio.NewVarintWriter(stream).WriteMsg(raw)
				}
				_ = stream.CloseWrite()
			})
		})
		if rooms := list(w, node); len(rooms) != 1 || rooms[0].Track != "oval" {
			w.Errorf("rooms = %+v, want the one that is genuine and within its lease", rooms)
		}
		w.pass(30 * time.Second)
		if rooms := list(w, node); len(rooms) != 0 {
			w.Errorf("rooms = %+v after the lease", rooms)
		}
	})
}
