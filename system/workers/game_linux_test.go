//go:build system

package workers

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/network"
)

func (w *workerd) newPlayer() *client.Client {
	player, err := client.New(client.Config{Servers: []string{"ws://" + w.host}, Network: network.Config{Loopback: true}})
	check(w.tb, err)
	w.tb.Cleanup(func() { check(w.tb, player.Close()) })
	return player
}

// playRound has everyone broadcast, and checks that everyone else hears it in order.
func playRound(ctx context.Context, t *testing.T, rooms []*client.Room) {
	t.Helper()
	const moves = 50
	next := func(room *client.Room) client.Event {
		event, err := room.Next(ctx)
		if err != nil || event.Kind == client.PeerLeft {
			t.Fatalf("got %+v, %v", event, err)
		}
		return event
	}
	for _, room := range rooms {
		for len(room.Peers()) < len(rooms)-1 {
			next(room)
		}
	}
	for _, room := range rooms {
		for move := range moves {
			check(t, room.Broadcast(client.Reliable, []byte(strconv.Itoa(move))))
		}
	}
	for _, room := range rooms {
		heard := map[client.PeerID]int{}
		for missing := moves * (len(rooms) - 1); missing > 0; {
			if event := next(room); event.Kind == client.Message {
				if string(event.Data) != strconv.Itoa(heard[event.Peer]) {
					t.Fatalf("got move %s, want %d", event.Data, heard[event.Peer])
				}
				heard[event.Peer]++
				missing--
			}
		}
	}
}

func TestGameGoesOnThroughRestarts(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]client.RoomConfig{"invite-only": {}, "open": {Open: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			w := startWorkerd(t, options{Probe: true})
			host, err := w.newPlayer().Host(ctx, config)
			check(t, err)
			rooms := []*client.Room{host}
			for _, disturb := range []func(){
				func() {},
				func() { w.hibernate(w.newRoom()) },
				func() { w.kill(); w.start() },
			} {
				disturb()
				newcomer, err := w.newPlayer().Join(ctx, host.Invite())
				check(t, err)
				if rooms = append(rooms, newcomer); newcomer.Host() != host.Self() {
					t.Fatalf("the newcomer follows %s", newcomer.Host())
				}
				playRound(ctx, t, rooms)
			}
		})
	}
}

func TestShortCodeIsRefusedAndItsInviteWorks(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	w := startWorkerd(t, options{})
	host, err := w.newPlayer().Host(ctx, client.RoomConfig{})
	check(t, err)
	code, err := host.MintCode(client.CodeConfig{Short: true})
	check(t, err)
	if _, err := w.newPlayer().Join(ctx, code.Short); !errors.Is(err, client.ErrRoomNotFound) {
		t.Errorf("joining by a short code: %v", err)
	}
	_, err = w.newPlayer().Join(ctx, code.Invite)
	check(t, err)
}
