//go:build unix

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/gossip"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

// quickMatch runs QuickMatch on loopback, with one bootstrap node and no server:
// first from before the player's node starts, then again on that node. One room is
// real. The others are signed announcements of emptier rooms, so they are fetched,
// verified and ranked, but never tried.
func quickMatch(rooms int) scenario {
	name := fmt.Sprintf("features/quick match among %d rooms, ", rooms)
	cold := row{name: name + "new node", unit: milliseconds}
	warm := row{name: name + "running node", unit: milliseconds}
	return scenario{rows: []row{cold, warm}, reps: 3, run: func(t *trial) {
		ctx, loopback, rooms := context.Background(), network.Config{Loopback: true}, size(t, rooms, 3)
		hub := must(gossip.New(gossip.Config{Carry: true, Listen: []string{"/ip4/127.0.0.1/tcp/0"}, Network: loopback}))
		newClient := func() *client.Client {
			node := must(gossip.New(gossip.Config{Bootstrap: hub.Addrs(), Network: loopback}))
			return must(client.New(client.Config{Gossip: node, GameVersion: gameVersion, Network: loopback}))
		}
		host := newClient()
		must(host.Host(ctx, client.RoomConfig{Listed: true}))
		announceRooms(hub, rooms-1)
		for listed := range hub.WatchRooms(ctx) {
			if len(listed) == rooms {
				break
			}
		}
		var seeker *client.Client
		for _, r := range []row{cold, warm} {
			time.Sleep(size(t, time.Second, 0))
			began := time.Now()
			if seeker == nil {
				seeker = newClient()
			}
			room := must(seeker.QuickMatch(ctx))
			t.addTime(r, time.Since(began))
			if listed := must(seeker.Rooms(ctx)); room.Host() != host.ID() || len(listed) != rooms {
				fail("the player saw %d of %d rooms, or joined the wrong one", len(listed), rooms)
			}
			check(room.Close())
		}
	}}
}

const gameVersion = "1"

// announceRooms relays the announcements of so many strangers to hub, within the
// rate that it takes from one neighbour.
func announceRooms(hub *gossip.Node, count int) {
	ctx := context.Background()
	relay := must(libp2p.New(libp2p.NoListenAddrs, libp2p.Transport(tcp.NewTCPTransport)))
	router := must(pubsub.NewFloodSub(ctx, relay, pubsub.WithPeerOutboundQueueSize(count)))
	topic := must(router.Join(wire.DefaultRoot.RoomsTopic()))
	subscribers := must(topic.EventHandler())
	check(relay.Connect(ctx, *must(peer.AddrInfoFromString(hub.Addrs()[0]))))
	must(subscribers.NextPeerEvent(ctx))
	pace := time.Tick(time.Millisecond)
	for range count {
		<-pace
		key := identity.Generate()
		private := must(crypto.UnmarshalEd25519PrivateKey(key.PrivateKey()))
		announcement := must(wire.DefaultRoot.EncodeRoom(key, wire.RoomAnnounce{
			Room: wire.NewRoomID(), Host: key.ID(), GossipSignaling: true, Version: gameVersion, Track: "oval", MaxPlayers: 8,
			Public: true, QuickMatch: true, State: string(dialer.Waiting), TTL: wire.GossipTTL.Milliseconds(),
		}, time.Now(), wire.NewNonce()))
		check(topic.Publish(ctx, announcement, pubsub.WithSecretKeyAndPeerId(private, must(peer.IDFromPrivateKey(private)))))
	}
}
