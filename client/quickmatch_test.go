//go:build !js

package client_test

import (
	"iter"
	"sync"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/roomtest"
)

func TestListingAndWatching(t *testing.T) {
	inGossipWorld(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld) {
		watcher := w.player()
		lists, err := watcher.WatchRooms(t.Context())
		must(t, err)
		next, stop := iter.Pull(lists)
		defer stop()
		expect := func(rooms int) []dialer.Announcement {
			t.Helper()
			list, _ := next()
			equal(t, "rooms", len(list), rooms)
			return list
		}
		expect(0)
		w.player().MustHost(client.RoomConfig{})
		w.player().MustHost(client.RoomConfig{Open: true})
		w.connected(client.Config{GameVersion: "2"}).MustHost(client.RoomConfig{Listed: true})
		host := w.player()
		room := host.MustHost(client.RoomConfig{Listed: true, Track: "harbour", MaxPlayers: 4})
		want := dialer.Announcement{
			Room: session.RoomID(room.ID()), Host: host.ID(), GossipSignaling: true, Track: "harbour",
			Players: 1, MaxPlayers: 4, Public: true, QuickMatch: true, State: dialer.Waiting,
		}
		equal(t, "listing", expect(1)[0], want)

		guest := w.start(roomtest.PlayerConfig{}, w.hub.Addrs()...)
		rooms, err := guest.Rooms(t.Context())
		must(t, err)
		equal(t, "rooms that a new node lists", len(rooms), 1)
		admit(t, host, guest, string(rooms[0].Room))
		equal(t, "players", expect(1)[0].Players, 2)
		must(t, guest.Close())
		equal(t, "players", expect(1)[0].Players, 1)
		must(t, room.Close())
		within(t, 4*rtt, func() { expect(0) })
	})
}

func TestListingNeedsGossip(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		player := newPlayer(world)
		_, err := player.QuickMatch(t.Context())
		wantError(t, err, client.ErrNoRoute)
		_, err = player.WatchRooms(t.Context())
		wantError(t, err, client.ErrNoRoute)
	})
}

func TestQuickMatchPicksAWaitingRoomWithAFreeSeat(t *testing.T) {
	inGossipWorld(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld) {
		w.room(2, client.RoomConfig{}, client.Config{})
		w.room(2, client.RoomConfig{Listed: true}, client.Config{GameVersion: "2"})
		w.room(2, client.RoomConfig{Listed: true, MaxPlayers: 2}, client.Config{})
		must(t, w.room(2, client.RoomConfig{Listed: true}, client.Config{})[0].Room.SetLocked(true))
		guest, meter := w.metered(roomtest.PlayerConfig{})
		_, err := guest.QuickMatch(t.Context())
		wantError(t, err, client.ErrNoOpenRoom)
		equal(t, "rooms tried", meter.sent.Load(), 0)

		w.player().MustHost(client.RoomConfig{Listed: true})
		fuller := w.room(2, client.RoomConfig{Listed: true}, client.Config{})[0]
		time.Sleep(time.Second)
		room, err := guest.QuickMatch(t.Context())
		must(t, err)
		equal(t, "host", room.Host(), fuller.ID())
	})
}

func TestQuickMatchMovesOnWhenTheLastSeatIsTaken(t *testing.T) {
	inGossipWorld(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld) {
		const rooms = 5
		for range rooms {
			w.player().MustHost(client.RoomConfig{Listed: true, MaxPlayers: 2})
		}
		var guests []*roomtest.Player
		for range rooms + 1 {
			guests = append(guests, w.player())
		}
		var matching sync.WaitGroup
		joined, errs := make([]*client.Room, len(guests)), make([]error, len(guests))
		for i, guest := range guests {
			matching.Go(func() { joined[i], errs[i] = guest.QuickMatch(t.Context()) })
		}
		within(t, 2*time.Second, matching.Wait)
		hosts := map[client.PeerID]bool{}
		for i, room := range joined {
			if room != nil {
				hosts[room.Host()] = true
			} else {
				wantError(t, errs[i], client.ErrNoOpenRoom)
			}
		}
		equal(t, "rooms filled", len(hosts), rooms)
	})
}

func TestQuickMatchPassesOverACrashedHost(t *testing.T) {
	inGossipWorld(t, roomtest.Config{}, func(t *testing.T, w *gossipWorld) {
		crashed := w.room(2, client.RoomConfig{Listed: true}, client.Config{})
		host := w.player()
		host.MustHost(client.RoomConfig{Listed: true})
		guest := w.player()
		crashed[0].SetOffline(true)
		within(t, 4*time.Second, func() {
			room, err := guest.QuickMatch(t.Context())
			must(t, err)
			equal(t, "host", room.Host(), host.ID())
		})
	})
}
