package client_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/roomtest"
	"github.com/roomlink/roomlink/server"
)

// serveOn runs a server with the default limits on machine, behind wrap.
func serveOn(t *testing.T, machine *roomtest.Machine, address string, wrap func(http.Handler) http.Handler) {
	t.Helper()
	signaling, err := server.New(server.Config{})
	must(t, err)
	listener, err := machine.Listen(address)
	must(t, err)
	web := &http.Server{Handler: signaling}
	if wrap != nil {
		web.Handler = wrap(signaling)
	}
	go func() { _ = web.Serve(listener) }()
	t.Cleanup(func() { _, _ = web.Close(), signaling.Close() })
}

func result(t *testing.T, pending *client.Pending) *client.Room {
	t.Helper()
	<-pending.Done()
	room, err := pending.Result()
	must(t, err)
	return room
}

func TestJoinersThatStartBeforeTheHost(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		serveOn(t, world.Machine(roomtest.MachineConfig{Name: "limited.test"}), ":80", nil)
		config, id := client.Config{Servers: []string{"ws://limited.test"}}, string(session.NewRoomID())
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		// Each sees the other first in the roster at times, and must not take it for the host.
		first, second := playerWith(world, config).StartJoin(ctx, id), playerWith(world, config).StartJoin(ctx, id)
		for range 1200 {
			time.Sleep(100 * time.Millisecond)
			equal(t, "rate limited", errors.Is(first.Progress().Routes[0].Err, client.ErrRateLimited), false)
		}
		host := playerWith(world, config)
		within(t, 4*time.Second, func() {
			host.MustHost(client.RoomConfig{Open: true, ID: id})
			equal(t, "host", result(t, first).Host(), host.ID())
			equal(t, "host", result(t, second).Host(), host.ID())
		})
	})
}

func TestServerRestart(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		players := world.Room(4, config)
		host, member := players[0], players[1]
		heal := world.Partition(host.Machine, world.Servers[0].Machine) // So that members come back first.
		world.Servers[0].Stop()
		wantError(t, member.Await(client.SignalingOffline).Err, client.ErrServerUnreachable)
		talk(t, host, member)
		world.Servers[0].Start()
		time.Sleep(time.Minute) // The members' own retries are long spent.
		heal()
		host.Await(client.SignalingOnline)
		member.Await(client.SignalingOnline)
		text := host.Room.Invite()
		if config.Open {
			text = host.Room.ID()
		}
		admit(t, host, newPlayer(world), text)
		equal(t, "members", len(host.Room.Members()), 5)
		talk(t, host, member)
	})
}

func TestHostFailsOverToAnotherServer(t *testing.T) {
	inBothKinds(t, roomtest.Config{Servers: 2}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		players := world.Room(2, config)
		text := players[0].Room.Invite()
		world.Servers[0].Stop()
		within(t, 3*time.Second, func() { players[1].Await(client.SignalingOnline) })
		world.Servers[0].Start() // Empty, and still first in everyone's order.
		within(t, 9*rtt, func() { admit(t, players[0], newPlayer(world), text) })
	})
}

func TestAReconnectTakesTheNewServersRelay(t *testing.T) {
	inWorld(t, roomtest.Config{Servers: 2, TURN: true}, func(t *testing.T, world *roomtest.World) {
		host := playerWith(world, client.Config{ICE: client.ICEConfig{RelayOnly: true}})
		text := host.MustHost(client.RoomConfig{}).Invite()
		time.Sleep(time.Second)
		equal(t, "relays on the server that lost the race", world.Servers[1].Allocations(), 0)
		world.Servers[0].Stop()
		host.Await(client.SignalingOnline)
		admit(t, host, newPlayer(world), text)
		equal(t, "the second server relays", world.Servers[1].Allocations() > 0, true)
	})
}

func TestSilentFirstServerCostsAtMost300ms(t *testing.T) {
	inWorld(t, roomtest.Config{Servers: 3}, func(t *testing.T, world *roomtest.World) {
		world.Servers[0].SetOffline(true)
		host, guest := newPlayer(world), newPlayer(world)
		equal(t, "round trips", joinToEcho(t, host, guest, host.MustHost(client.RoomConfig{}).Invite()), 5.5+5)
		time.Sleep(time.Second)
		equal(t, "sockets, of which one is the winner and one is UDP", guest.OpenSockets(), 2)
	})
}

func TestFailureReportsEachRoute(t *testing.T) {
	inWorld(t, roomtest.Config{Servers: 2}, func(t *testing.T, world *roomtest.World) {
		world.Servers[0].Stop()
		_, err := newPlayer(world).Join(t.Context(), string(session.NewRoomID()))
		report, ok := errors.AsType[*dialer.Error](err)
		equal(t, "has a report", ok, true)
		wantError(t, report.Outcomes[0].Err, client.ErrServerUnreachable)
		wantError(t, report.Outcomes[1].Err, client.ErrRoomNotFound)
		equal(t, "route", report.Outcomes[1].Route, world.Servers[1].URL)
	})
}

func TestCrashAndRejoinWithTheSameKey(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		config.MaxPlayers = 3
		players := world.Room(3, config)
		crashed := players[1]
		crashed.SetOffline(true)
		again := playerWith(world, client.Config{Key: crashed.Key})
		within(t, 8*rtt, func() { again.MustJoin(players[0].Room.Invite()) })
		equal(t, "seat", again.Room.Seat(), 1)
		for _, other := range []*roomtest.Player{players[0], players[2]} {
			equal(t, "cause", other.Await(client.PeerLeft).Cause, client.Replaced)
			other.Await(client.PeerJoined)
			talk(t, other, again)
		}
	})
}

func TestTwoLiveProcessesWithOneKey(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		players := world.Room(2, config)
		twin := playerWith(world, client.Config{Key: players[1].Key})
		pending := twin.StartJoin(t.Context(), players[0].Room.Invite())
		time.Sleep(30 * time.Second)
		events := drain(players[1].Room, time.Second)
		twinRoom, err := pending.Result()
		if err == nil {
			events = append(events, drain(twinRoom, time.Second)...)
		}
		stopped := errors.Is(err, client.ErrDuplicateKey)
		for _, event := range events {
			stopped = stopped || errors.Is(event.Err, client.ErrDuplicateKey)
		}
		equal(t, "one has stopped, saying why", stopped, true)
		drain(players[0].Room, time.Minute)
		equal(t, "later joins at the host", count(drain(players[0].Room, 2*time.Minute), client.PeerJoined), 0)
	})
}

func TestJoiningWithTheLiveHostsKey(t *testing.T) {
	for attempts, recovery := range map[int]time.Duration{1: time.Second, 2: 3 * time.Minute} {
		inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
			host := newPlayer(world)
			invite := host.MustHost(client.RoomConfig{}).Invite()
			for attempt := range attempts {
				time.Sleep(3 * time.Second)
				_, err := playerWith(world, client.Config{Key: host.Key}).Join(t.Context(), invite)
				if attempt == 0 {
					wantError(t, err, client.ErrDuplicateKey)
				}
			}
			time.Sleep(recovery)
			admit(t, host, newPlayer(world), invite)
		})
	}
}

func TestTwoURLsOfOneServer(t *testing.T) {
	// At this distance the second dial starts before the first has registered.
	inBothKinds(t, roomtest.Config{RTT: 400 * time.Millisecond}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		settings := client.Config{Servers: []string{world.Servers[0].URL, "ws://" + world.Servers[0].Addr().String()}}
		host, guest := playerWith(world, settings), playerWith(world, settings)
		host.MustHost(config)
		time.Sleep(10 * time.Second)
		admit(t, host, guest, host.Room.Invite())
		for _, event := range append(drain(host.Room, time.Minute), drain(guest.Room, time.Minute)...) {
			if event.Kind == client.PeerLeft || errors.Is(event.Err, client.ErrDuplicateKey) {
				t.Fatalf("got %+v", event)
			}
		}
		admit(t, host, playerWith(world, settings), host.Room.Invite())
	})
}

func TestStrangerRegistersFirst(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		id := string(session.NewRoomID())
		newPlayer(world).MustHost(client.RoomConfig{Open: true, ID: id})
		host := newPlayer(world)
		admit(t, host, newPlayer(world), host.MustHost(client.RoomConfig{ID: id}).Invite())
	})
}

func TestProxyCutsTheIdleSocket(t *testing.T) {
	for _, silently := range []bool{false, true} {
		inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
			players := world.Room(2, config)
			players[0].CutStreams(silently)
			admit(t, players[0], newPlayer(world), players[0].Room.Invite())
			equal(t, "peers that left", count(drain(players[1].Room, time.Minute), client.PeerLeft), 0)
		})
	}
}

func TestUnreadEventsDoNotStopPongs(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		for players[1].Room.Broadcast(client.Reliable, make([]byte, 100_000)) == nil {
			continue
		}
		time.Sleep(5 * time.Minute)
		newPlayer(world).MustJoin(players[0].Room.Invite())
		events := drain(players[0].Room, time.Second)
		equal(t, "offline", count(events, client.SignalingOffline)+count(events, client.PeerLeft), 0)
	})
}

func TestClocksFiveMinutesOff(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		var players []*roomtest.Player
		for _, skew := range []time.Duration{5 * time.Minute, -5 * time.Minute, 0} {
			players = append(players, world.Player(roomtest.PlayerConfig{MachineConfig: roomtest.MachineConfig{ClockSkew: skew}}))
		}
		world.Gather(config, players...)
		talk(t, players[1], players[2])
	})
}

func TestRateLimit(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		serveOn(t, world.Machine(roomtest.MachineConfig{Name: "limited.test"}), ":80", nil)
		config := roomtest.PlayerConfig{On: world.Machine(roomtest.MachineConfig{}), Client: client.Config{Servers: []string{"ws://limited.test"}}}
		bot := world.Player(config)
		for range 60 {
			must(t, bot.MustHost(client.RoomConfig{}).Close())
		}
		_, err := bot.Host(t.Context(), client.RoomConfig{})
		wantError(t, err, client.ErrRateLimited)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		_, err = bot.Host(ctx, client.RoomConfig{})
		must(t, err)
	})
}

func TestServerThatIgnoresTheEarlyHeader(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		serveOn(t, world.Machine(roomtest.MachineConfig{Name: "other.test"}), ":80", func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				r.Header.Del(wire.EarlyHeader)
				next.ServeHTTP(w, r)
			})
		})
		config := client.Config{Servers: []string{"ws://other.test"}}
		host := playerWith(world, config)
		equal(t, "round trips", joinToEcho(t, host, playerWith(world, config), host.MustHost(client.RoomConfig{}).Invite()), 6.5)
	})
}

func TestInviteHoldsNoServerQuery(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host := playerWith(world, client.Config{Servers: []string{world.Servers[0].URL + "?token=secret"}})
		parsed, err := invite.Parse(host.MustHost(client.RoomConfig{}).Invite())
		must(t, err)
		equal(t, "server", parsed.Servers[0], world.Servers[0].URL)
	})
}

func TestWakeRetriesAfterGivingUp(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		heal := world.Partition(players[1].Machine, world.Servers[0].Machine)
		players[1].Await(client.SignalingOffline)
		time.Sleep(5 * time.Minute)
		heal()
		equal(t, "online by itself", count(drain(players[1].Room, time.Minute), client.SignalingOnline), 0)
		players[1].Wake()
		within(t, 3*rtt, func() { players[1].Await(client.SignalingOnline) })
	})
}
