package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/roomtest"
)

// altered returns text's invite after change.
func altered(t *testing.T, text string, change func(*invite.Invite)) string {
	t.Helper()
	parsed, err := invite.Parse(text)
	must(t, err)
	change(&parsed)
	text, err = parsed.Encode()
	must(t, err)
	return text
}

func TestEachBadJoinHasItsOwnError(t *testing.T) {
	distinct := []error{
		client.ErrInvalidInvite, client.ErrRoomNotFound, client.ErrRoomFull, client.ErrServerUnreachable,
		client.ErrHostSilent, client.ErrGameVersion, client.ErrChannels, client.ErrPlaintext, client.ErrForbiddenAddress,
	}
	type setup struct {
		world  *roomtest.World
		invite string
		config client.Config
	}
	for name, test := range map[string]struct {
		want    error
		limit   time.Duration
		prepare func(*testing.T, *setup)
	}{
		"truncated": {client.ErrInvalidInvite, 0, func(_ *testing.T, s *setup) { s.invite = s.invite[:len(s.invite)-9] }},
		"unknown room": {client.ErrRoomNotFound, 10 * time.Second, func(t *testing.T, s *setup) {
			s.invite = altered(t, s.invite, func(i *invite.Invite) { i.Room = session.NewRoomID() })
		}},
		"full":          {client.ErrRoomFull, 4 * rtt, func(_ *testing.T, s *setup) { newPlayer(s.world).MustJoin(s.invite) }},
		"server down":   {client.ErrServerUnreachable, 2 * rtt, func(_ *testing.T, s *setup) { s.world.Servers[0].Stop() }},
		"server silent": {client.ErrServerUnreachable, 10 * time.Second, func(_ *testing.T, s *setup) { s.world.Servers[0].SetOffline(true) }},
		"game version":  {client.ErrGameVersion, 4 * rtt, func(_ *testing.T, s *setup) { s.config.GameVersion = "2" }},
		"channels": {client.ErrChannels, 4 * rtt, func(_ *testing.T, s *setup) {
			s.config.Channels = []client.ChannelConfig{{Label: "voice"}}
		}},
		"metadata address": {client.ErrForbiddenAddress, 0, func(t *testing.T, s *setup) {
			s.config.Servers = []string{}
			s.invite = altered(t, s.invite, func(i *invite.Invite) { i.Servers = []string{"ws://169.254.169.254"} })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
				config.MaxPlayers = 2
				s := &setup{world: world, invite: newPlayer(world).MustHost(config).Invite()}
				test.prepare(t, s)
				joiner := playerWith(world, s.config)
				within(t, test.limit+rtt, func() {
					_, err := joiner.Join(t.Context(), s.invite)
					for _, other := range distinct {
						equal(t, fmt.Sprintf("%q is %q", err, other), errors.Is(err, other), errors.Is(test.want, other))
					}
				})
				equal(t, "open sockets", joiner.OpenSockets(), 0)
			})
		})
	}
}

func TestWrongSecretGetsNoAnswerAndCostsNoLink(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host := newPlayer(world)
		text := host.MustHost(client.RoomConfig{MaxPlayers: 2}).Invite()
		wrong := newPlayer(world).StartJoin(t.Context(), altered(t, text, func(i *invite.Invite) { i.Code.Secret[0]++ }))
		byID := newPlayer(world).StartJoin(t.Context(), host.Room.ID())
		time.Sleep(time.Second)
		admit(t, host, newPlayer(world), text) // Neither holds the one seat.
		for _, pending := range []*client.Pending{wrong, byID} {
			<-pending.Done()
			_, err := pending.Result()
			wantError(t, err, client.ErrHostSilent)
		}
	})
}

func TestPublicPlaintextIsRefused(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		machine := world.Machine(roomtest.MachineConfig{})
		c, err := client.New(client.Config{Servers: []string{world.Servers[0].URL}, Network: network.Config{Stack: machine.Network().Stack}})
		must(t, err)
		defer c.Close()
		within(t, 0, func() { _, err = c.Host(t.Context(), client.RoomConfig{}) })
		wantError(t, err, client.ErrPlaintext)
	})
}

func TestPastedForms(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(_ *testing.T, world *roomtest.World) {
		sealed, open := newPlayer(world).MustHost(client.RoomConfig{}).Invite(), newPlayer(world).MustHost(client.RoomConfig{Open: true}).ID()
		for _, text := range []string{
			"  " + sealed + "\r\n", `"` + sealed + `"`, "‘" + sealed + "’", sealed[:40] + "\r\n  " + sealed[40:], strings.ToUpper(sealed),
			strings.ToUpper(open), "'" + open + "'\n", "\ufeff" + open, "room:" + open,
		} {
			newPlayer(world).MustJoin(text)
		}
		for _, server := range []string{"http://signal1.test", "ws://signal1.test", "WS://Signal1.test/", " 'ws://signal1.test/ws' "} {
			playerWith(world, client.Config{Servers: []string{server}}).MustJoin(open)
		}
	})
}

func TestInvalidConfig(t *testing.T) {
	for name, config := range map[string]client.Config{
		"long version":   {GameVersion: strings.Repeat("v", 65)},
		"repeated label": {Channels: []client.ChannelConfig{{Label: client.Reliable}}},
		"reliable limit": {Channels: []client.ChannelConfig{{Label: "x", MaxRetransmits: 1}}},
		"two limits":     {Channels: []client.ChannelConfig{{Label: "x", Unreliable: true, MaxRetransmits: 1, MaxLifetime: time.Second}}},
		"ports":          {ICE: client.ICEConfig{PortMin: 2, PortMax: 1}},
	} {
		if _, err := client.New(config); !errors.Is(err, client.ErrInvalidConfig) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	_, err := client.New(client.Config{Servers: []string{"ftp://host"}})
	wantError(t, err, client.ErrInvalidServer)
	c, err := client.New(client.Config{Network: network.Config{Loopback: true}})
	must(t, err)
	defer c.Close()
	_, err = c.Host(t.Context(), client.RoomConfig{})
	wantError(t, err, client.ErrNoRoute)
	_, err = c.Host(t.Context(), client.RoomConfig{MaxPlayers: 65})
	wantError(t, err, client.ErrInvalidConfig)
}

func TestCancellingAfterJoinLeavesTheRoomAlive(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host, guest := newPlayer(world), newPlayer(world)
		ctx, cancel := context.WithCancel(t.Context())
		var err error
		host.Room, err = host.Host(ctx, client.RoomConfig{})
		must(t, err)
		guest.Room, err = guest.Join(ctx, host.Room.Invite())
		must(t, err)
		cancel()
		equal(t, "offline events", count(drain(guest.Room, time.Minute), client.SignalingOffline), 0)
		talk(t, guest, host)
		admit(t, host, newPlayer(world), host.Room.Invite())
	})
}

func TestPendingJoin(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host, guest := newPlayer(world), newPlayer(world)
		text := host.MustHost(client.RoomConfig{}).Invite()
		pending := guest.StartJoin(t.Context(), text)
		synctest.Wait()
		_, err := pending.Result()
		wantError(t, err, client.ErrPending)
		equal(t, "route", pending.Progress().Routes[0].Route, world.Servers[0].URL)
		time.Sleep(3*rtt + time.Millisecond)
		equal(t, "found", pending.Progress().Found, true)
		<-pending.Done()
		pending.Cancel() // The game never took the room.
		_, err = pending.Result()
		wantError(t, err, context.Canceled)
		equal(t, "cause", host.Await(client.PeerLeft).Cause, client.Left)
	})
}

func TestOneClientIsInARoomOnce(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host := newPlayer(world)
		room := host.MustHost(client.RoomConfig{Open: true})
		_, err := host.Join(t.Context(), room.Invite())
		wantError(t, err, client.ErrInRoom)
		_, err = newPlayer(world).Host(t.Context(), client.RoomConfig{Open: true, ID: room.ID()})
		wantError(t, err, client.ErrRoomTaken)
	})
}

func TestMachineWithOnlyLoopback(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		machine := world.Machine(roomtest.MachineConfig{LoopbackOnly: true})
		serveOn(t, machine, "127.0.0.1:80", nil)
		config := roomtest.PlayerConfig{On: machine, Client: client.Config{Servers: []string{"localhost"}}}
		a, b := world.Player(config), world.Player(config)
		world.Gather(client.RoomConfig{}, a, b)
		talk(t, a, b)
	})
}

func TestSilentSTUNServerDoesNotSlowTheJoin(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		world.Machine(roomtest.MachineConfig{Name: "silent.test"})
		config := client.Config{ICE: client.ICEConfig{Servers: []ice.Server{{URL: "stun:silent.test"}, {URL: "stun:unknown.test"}}}}
		host := playerWith(world, config)
		equal(t, "round trips", joinToEcho(t, host, playerWith(world, config), host.MustHost(client.RoomConfig{}).Invite()), 5.5)
	})
}

func TestTwoRoomsBetweenTheSameClients(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		a, b := players[0], players[1]
		firstA, firstB := a.Room, b.Room
		world.Gather(client.RoomConfig{}, a, b)
		talk(t, a, b)
		a.Room, b.Room = firstA, firstB
		talk(t, a, b)
	})
}
