//go:build !js

package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/gossip"
	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/roomtest"
)

func TestRoomWithoutAServer(t *testing.T) {
	inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
		players := w.room(4, config, client.Config{})
		talk(t, players[1], players[3])
		time.Sleep(5 * time.Minute) // Longer than a lease.
		admit(t, players[0], w.player(), wayIn(players[0].Room, config))
		equal(t, "offline", count(drain(players[1].Room, time.Second), client.SignalingOffline), 0)
	})
}

// The same joins through a server take 5.5 and 6.5, in TestJoinRoundTrips.
func TestGossipJoinRoundTrips(t *testing.T) {
	inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
		host := w.player()
		text := wayIn(host.MustHost(config), config)
		time.Sleep(2 * rtt) // The announcement has just gone by.
		connected, starting := 4.5, 7.5
		if config.Open {
			connected, starting = 6.5, 9.5
		}
		equal(t, "round trips of a connected node", joinToEcho(t, host, w.player(), text), connected)
		equal(t, "round trips from a node's start", joinToEcho(t, host, w.start(roomtest.PlayerConfig{}, w.hub.Addrs()...), text), starting)
	})
}

func TestHostAndJoinerBothJustStarted(t *testing.T) {
	inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
		guest, host := w.player(), w.start(roomtest.PlayerConfig{}, w.hub.Addrs()...)
		within(t, 12*rtt, func() { admit(t, host, guest, wayIn(host.MustHost(config), config)) })
	})
}

func TestGossipJoinerLongBeforeTheHost(t *testing.T) {
	inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
		host := w.player()
		heal := w.Partition(host.Machine, w.hubMachine)
		text := wayIn(host.MustHost(config), config)
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		pending := w.player().StartJoin(ctx, text)
		time.Sleep(55 * time.Second)
		wantError(t, pending.Progress().Routes[0].Err, client.ErrRoomNotFound)
		wantError(t, host.Await(client.SignalingOffline).Err, gossip.ErrNoPeers)
		heal()
		host.Await(client.SignalingOnline)
		within(t, 8*rtt, func() { result(t, pending) })
	})
}

func TestSevenJoinOverGossipInAMinute(t *testing.T) {
	inBothKindsOverGossip(t, roomtest.Config{TURN: true}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
		config.Listed = config.Open // Each join then changes the announcement too.
		behindNAT := roomtest.PlayerConfig{
			MachineConfig: roomtest.MachineConfig{NAT: roomtest.PortRestricted},
			Client:        client.Config{ICE: client.ICEConfig{Servers: []ice.Server{{URL: "stun:signal1.test:3478"}}}},
		}
		players, meters := make([]*roomtest.Player, 8), make([]*meter, 8)
		for i := range players {
			players[i], meters[i] = w.metered(behindNAT)
		}
		within(t, 5*time.Second, func() { w.Gather(config, players...) })
		time.Sleep(time.Minute)
		for i, m := range meters {
			equal(t, "signals over the limit", m.refused.Load(), 0)
			// A host answers each joiner once. A joiner's public address follows its description.
			if sent := m.sent.Load(); sent > 4 && (i > 0 || sent > 7) {
				t.Errorf("player %d sent %d signals", i, sent)
			}
		}
	})
}

func TestAServerTakesOverWhenTheGossipLimitIsReached(t *testing.T) {
	inGossipWorld(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld) {
		host, meter := w.metered(roomtest.PlayerConfig{Client: w.serverToo()})
		text := host.MustHost(client.RoomConfig{}).Invite()
		guests := []*roomtest.Player{w.player(), w.player(), w.player(), w.player()}
		for i := range 32 {
			within(t, 8*rtt, func() { must(t, guests[i%len(guests)].MustJoin(text).Close()) })
		}
		equal(t, "the limit was reached", meter.refused.Load() > 0, true)
	})
}

func TestCrashedMembersLeaveMessagesForJoiners(t *testing.T) {
	inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
		players := w.room(6, config, client.Config{})
		for _, crashed := range players[1:] {
			crashed.SetOffline(true)
		}
		for range 4 {
			time.Sleep(20 * time.Second)
			guest := w.player()
			within(t, 8*rtt, func() { admit(t, players[0], guest, players[0].Room.Invite()) })
		}
	})
}

func TestBootstrapFromAnInvite(t *testing.T) {
	inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
		for name, host := range map[string]*roomtest.Player{"behind a bootstrap node": w.player(), "by itself": w.start(roomtest.PlayerConfig{})} {
			text := host.MustHost(config).Invite()
			equal(t, "offline, for a host "+name, count(drain(host.Room, 5*time.Second), client.SignalingOffline), 0)
			within(t, 12*rtt, func() { admit(t, host, w.start(roomtest.PlayerConfig{}), text) })
			_, err := playerWith(w.World, client.Config{Servers: []string{}}).Join(t.Context(), text)
			wantError(t, err, client.ErrNoRoute)
		}
	})
}

func TestBootstrapNodeRestarts(t *testing.T) {
	for _, crash := range []bool{false, true} {
		t.Run(fmt.Sprint("crash=", crash), func(t *testing.T) {
			inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
				players := w.room(2, config, client.Config{})
				w.hubMachine.SetOffline(crash)
				must(t, w.hub.Close())
				within(t, 8*time.Second, func() { wantError(t, players[0].Await(client.SignalingOffline).Err, gossip.ErrNoPeers) })
				talk(t, players[0], players[1])
				time.Sleep(time.Minute)
				w.hubMachine.SetOffline(false)
				w.startHub()
				admit(t, players[0], w.player(), wayIn(players[0].Room, config))
				players[1].Await(client.SignalingOnline)
			})
		})
	}
}

func TestAddressChangeInAGossipOnlyRoom(t *testing.T) {
	inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
		players := w.room(2, config, client.Config{})
		for _, player := range players {
			player.ChangeAddress()
		}
		talk(t, players[0], players[1])
		equal(t, "peers that left", count(drain(players[0].Room, time.Minute), client.PeerLeft), 0)
		admit(t, players[0], w.player(), players[0].Room.Invite())
	})
}

// watchedServer counts the connections and the token requests that reach it.
func watchedServer(t *testing.T, world *roomtest.World, name string) (sockets, tokens *atomic.Int64) {
	sockets, tokens = new(atomic.Int64), new(atomic.Int64)
	serveOn(t, world.Machine(roomtest.MachineConfig{Name: name}), ":80", func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/ws" && !r.URL.Query().Has("token") {
				sockets.Add(1)
			} else {
				tokens.Add(1)
			}
			next.ServeHTTP(w, r)
		})
	})
	return sockets, tokens
}

func TestAnAnnouncedServerIsACandidateAndGetsNoToken(t *testing.T) {
	inGossipWorld(t, roomtest.Config{TURN: true}, func(t *testing.T, w *gossipWorld) {
		sockets, tokens := watchedServer(t, w.World, "announced.test")
		host := w.connected(client.Config{Servers: []string{"ws://announced.test"}})
		id := host.MustHost(client.RoomConfig{Open: true}).ID()
		time.Sleep(time.Second)
		before := tokens.Load()
		guest := w.connected(client.Config{Servers: []string{w.Servers[0].URL + "?token=secret"}})
		admit(t, host, guest, id)
		time.Sleep(time.Second)
		must(t, w.hub.Close())
		equal(t, "offline", count(drain(guest.Room, time.Minute), client.SignalingOffline), 0)
		equal(t, "connections", sockets.Load(), 2)
		equal(t, "the guest's token requests", tokens.Load()-before, 0)
	})
}

func TestAnAnnouncedServerSuppliesNoTURN(t *testing.T) {
	inGossipWorld(t, roomtest.Config{TURN: true}, func(t *testing.T, w *gossipWorld) {
		host := w.connected(w.serverToo())
		id := host.MustHost(client.RoomConfig{Open: true}).ID()
		settings := client.Config{ICE: client.ICEConfig{RelayOnly: true}}
		_, err := w.connected(settings).Join(t.Context(), id)
		wantError(t, err, client.ErrNoPath)
		settings.Servers = w.serverToo().Servers
		admit(t, host, w.connected(settings), id)
	})
}

// A plain Signaling v1 host does not know the knock, and offers to those present.
func TestAnUnansweredJoinerPublishesItsPresence(t *testing.T) {
	inGossipWorld(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld) {
		id := string(session.NewRoomID())
		host, guest := w.announce(id, dialer.Announcement{}), w.player()
		awaitRoster := func(size int) {
			for {
				delivery, err := host.Receive()
				if must(t, err); len(delivery.Roster) == size {
					return
				}
			}
		}
		defer time.AfterFunc(time.Minute, func() { _ = host.Close() }).Stop()
		pending := guest.StartJoin(t.Context(), id)
		within(t, time.Second, func() { awaitRoster(2) })
		<-pending.Done()
		within(t, 2*rtt, func() { awaitRoster(1) })
	})
}

func TestAnAnnouncedPrivateServerIsRefusedOnAPublicNetwork(t *testing.T) {
	inGossipWorld(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld) {
		id := string(session.NewRoomID())
		w.announce(id, dialer.Announcement{Endpoint: "ws://127.0.0.1:8080/ws"})
		_, err := w.player().Join(t.Context(), id)
		wantError(t, err, client.ErrForbiddenAddress)
		wantError(t, err, client.ErrHostSilent)
	})
}

func TestStrangersAnnounceTheInvitesRoom(t *testing.T) {
	inGossipWorld(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld) {
		config := client.RoomConfig{ID: string(session.NewRoomID())}
		sockets, _ := watchedServer(t, w.World, "stranger.test")
		for range 12 {
			w.announce(config.ID, dialer.Announcement{Endpoint: "ws://stranger.test/ws"})
		}
		w.player().MustHost(client.RoomConfig{Open: true, ID: config.ID})
		host := w.player()
		text := host.MustHost(config).Invite()
		guest, meter := w.metered(roomtest.PlayerConfig{})
		within(t, 8*rtt, func() { admit(t, host, guest, text) })
		equal(t, "at most two signals, so none to a stranger", meter.sent.Load() <= 2, true)
		must(t, host.Close())
		guest.Await(client.HostChanged)
		admit(t, guest, w.player(), text)
		equal(t, "connections to the strangers' server", sockets.Load(), 0)
	})
}

func TestAStrangerCannotStandInForAnAbsentHost(t *testing.T) {
	inGossipWorld(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld) {
		room := w.player().MustHost(client.RoomConfig{})
		text := room.Invite()
		must(t, room.Close())
		w.player().MustHost(client.RoomConfig{Open: true, ID: room.ID()})
		_, err := w.player().Join(t.Context(), text)
		wantError(t, err, client.ErrRoomNotFound)
	})
}

func TestLosingTheServerOrGossipOrBoth(t *testing.T) {
	inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
		players := w.room(2, config, w.serverToo())
		host, text := players[0], wayIn(players[0].Room, config)
		unnoticed := func() {
			t.Helper()
			for _, player := range players {
				events := drain(player.Room, 20*time.Second)
				equal(t, "losses", count(events, client.SignalingOffline)+count(events, client.PeerLeft), 0)
			}
			guest := w.connected(w.serverToo())
			within(t, 8*rtt, func() { admit(t, host, guest, text) })
		}
		w.Servers[0].Stop()
		unnoticed()
		w.Servers[0].Start()
		time.Sleep(10 * time.Second)
		must(t, w.hub.Close())
		unnoticed()

		w.Servers[0].Stop()
		for _, player := range players {
			err := player.Await(client.SignalingOffline).Err
			wantError(t, err, client.ErrServerUnreachable)
			wantError(t, err, gossip.ErrNoPeers)
		}
		talk(t, host, players[1])
		_, err := w.connected(w.serverToo()).Join(t.Context(), text)
		report, _ := errors.AsType[*dialer.Error](err)
		wantError(t, report.Outcomes[0].Err, client.ErrServerUnreachable)
		wantError(t, report.Outcomes[1].Err, gossip.ErrNoPeers)

		w.startHub()
		for _, player := range players {
			player.Await(client.SignalingOnline)
		}
		unnoticed()
	})
}

func TestAFloodOfTheRoomsTopicStopsNoJoin(t *testing.T) {
	inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
		host, guest := w.player(), w.player()
		w.flood(5000) // More than the 4,096 a minute that Signaling v1 allows all sources.
		within(t, 10*rtt, func() { admit(t, host, guest, wayIn(host.MustHost(config), config)) })
		rooms, err := guest.Rooms(t.Context())
		must(t, err)
		equal(t, "rooms of the flooder's that were passed on", len(rooms), 30)
	})
}

func TestHostMigrationOverGossip(t *testing.T) {
	for _, crash := range []bool{false, true} {
		t.Run(fmt.Sprint("crash=", crash), func(t *testing.T) {
			inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
				config.Star = true // The members then need gossip to reach their new host.
				players := w.room(4, config, client.Config{})
				original := players[0].Room.Invite()
				time.Sleep(time.Second)
				if players[0].SetOffline(crash); !crash {
					must(t, players[0].Room.Leave(t.Context()))
				}
				for _, player := range players[1:] {
					equal(t, "new host", player.Await(client.HostChanged).Peer, players[1].ID())
				}
				talk(t, players[1], players[3])
				for _, text := range []string{original, wayIn(players[1].Room, config)} {
					guest := w.player()
					within(t, time.Second, func() { admit(t, players[1], guest, text) })
				}
			})
		})
	}
}

func TestPartitionHealsOverGossip(t *testing.T) {
	inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
		players := w.room(4, config, client.Config{})
		time.Sleep(time.Second)
		heal := split(w.World, players[:2], players[2:])
		time.Sleep(2 * time.Minute)
		agree(t, players[2], players[2:]...)
		heal()
		time.Sleep(time.Minute)
		agree(t, players[0], players...)
	})
}

func TestCrashAndRejoinOverGossip(t *testing.T) {
	inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
		players := w.room(2, config, client.Config{})
		players[1].SetOffline(true)
		again := w.start(roomtest.PlayerConfig{Client: client.Config{Key: players[1].Key}}, w.hub.Addrs()...)
		within(t, 12*rtt, func() { admit(t, players[0], again, players[0].Room.Invite()) })
	})
}

func TestTwoLiveNodesWithOneKey(t *testing.T) {
	inGossipWorld(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld) {
		first := w.player()
		second := w.connected(client.Config{Key: first.Key})
		time.Sleep(30 * time.Second)
		_, err := first.Rooms(t.Context())
		wantError(t, err, client.ErrDuplicateKey)
		text := second.MustHost(client.RoomConfig{}).Invite()
		equal(t, "the other goes offline", count(drain(second.Room, 2*time.Minute), client.SignalingOffline), 0)
		admit(t, second, w.player(), text)
	})
}

func TestAWrongClockOnGossipIsNamed(t *testing.T) {
	inBothKindsOverGossip(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld, config client.RoomConfig) {
		host := w.connected(w.serverToo())
		room := host.MustHost(config)
		for _, skew := range []time.Duration{5 * time.Minute, -5 * time.Minute, time.Minute} {
			skewed := w.start(roomtest.PlayerConfig{MachineConfig: roomtest.MachineConfig{ClockSkew: skew}}, w.hub.Addrs()...)
			_, err := skewed.Join(t.Context(), w.player().MustHost(config).Invite())
			wantError(t, err, client.ErrClock)
			_, err = skewed.Rooms(t.Context())
			wantError(t, err, client.ErrClock)
			skewed.MustHost(config)
			equal(t, "the host's error names the clock", strings.Contains(skewed.Await(client.SignalingOffline).Err.Error(), "clock"), true)
			admit(t, host, skewed, room.Invite()) // A server lends its time.
		}
	})
}

func TestMatchOverGossipAmongPlayersWhoStartApart(t *testing.T) {
	inGossipWorld(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld) {
		config := client.MatchConfig{ID: strings.Repeat("ab", 32)}
		var players []*roomtest.Player
		for i := range 8 {
			players = append(players, w.player())
			config.Players = append(config.Players, players[i].ID())
		}
		_, errs := runMatch(t, players, func(seat int) client.MatchConfig {
			if seat < 7 { // The last seat offers to all the others.
				time.Sleep(5 * time.Second)
			}
			return config
		})
		must(t, errors.Join(errs...))
	})
}
