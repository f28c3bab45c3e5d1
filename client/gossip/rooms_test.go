package gossip

import (
	"errors"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/wire"
)

func TestWatchRoomsFollowsPublicRoomsOnly(t *testing.T) {
	simulate(t, func(w world) {
		hub, room := w.carrier(), wire.NewRoomID()
		next, stop := iter.Pull(w.player(hub).WatchRooms(w.Context()))
		defer stop()
		expect := func(when string, want ...dialer.Announcement) {
			w.Helper()
			if got, _ := next(); len(got) != len(want) || len(want) == 1 && got[0] != want[0] {
				w.Fatalf("%s: rooms = %+v, want %+v", when, got, want)
			}
		}
		expect("at first")
		machine := w.machine(simnet.Open)
		node := start(w, Config{Bootstrap: hub.Addrs(), Network: machine})
		check(w, join(w, node, wire.NewRoomID()).Announce(dialer.Announcement{Public: true, InviteOnly: true}))
		check(w, join(w, node, wire.NewRoomID()).Announce(dialer.Announcement{}))
		want := dialer.Announcement{
			Room: room, Host: node.key.ID(), Endpoint: "wss://signal.test/ws", GossipSignaling: true, GameVersion: "1.2", Track: "oval",
			Players: 2, MaxPlayers: 6, Public: true, QuickMatch: true, State: dialer.Waiting, Rating: 25000, StartsAt: time.UnixMilli(1e12),
		}
		host := join(w, node, room)
		check(w, host.Announce(want))
		expect("after the announcement", want)
		want.State = dialer.Racing
		check(w, host.Announce(want))
		expect("after a change", want)
		machine.Stack.(*simnet.Host).SetOffline(true)
		w.within(wire.GossipTTL+2*tick, "a vanished host's lease", func() { expect("after the lease") })
	})
}

func FuzzAnnouncedText(f *testing.F) {
	for _, text := range []string{"", "-", "--", "1.0-", "-x"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		sent := toWire(dialer.Announcement{GameVersion: text, Track: text}, wire.DefaultRoot)
		if got := fromWire(sent); sent.Version == "" || sent.Track == "" || got.GameVersion != text || got.Track != text || !got.StartsAt.IsZero() {
			t.Errorf("%q was sent as %+v and came back as %+v", text, sent, got)
		}
	})
}

func TestAnnouncementsAreMadeToFitTheProtocol(t *testing.T) {
	for _, c := range []struct {
		root        wire.Root
		asked, want int
	}{{"/open4wd/zChain", 64, 8}, {wire.DefaultRoot, 100, 64}, {wire.DefaultRoot, 1, 2}, {wire.DefaultRoot, 0, 64}} {
		if got := toWire(dialer.Announcement{Players: 70, MaxPlayers: c.asked}, c.root); got.MaxPlayers != c.want || got.Players != c.want {
			t.Errorf("%+v: %d of %d players", c, got.Players, got.MaxPlayers)
		}
	}
	simulate(t, func(w world) {
		host := join(w, start(w, Config{Network: w.machine(simnet.Open)}), wire.NewRoomID())
		if err := host.Announce(dialer.Announcement{GameVersion: strings.Repeat("v", 65)}); err == nil || !strings.Contains(err.Error(), "Version") {
			w.Errorf("error = %v, want one that names the version", err)
		}
	})
}

func TestRoomsSaysWhyThereIsNoPeer(t *testing.T) {
	simulate(t, func(w world) {
		hub, gone := w.carrier(), w.carrier()
		goneAddrs := gone.Addrs()
		check(w, gone.Close())
		for says, config := range map[string]Config{
			"no bootstrap address": {},
			"check the topic root": {Bootstrap: hub.Addrs(), Root: "/another-game"},
			"/quic-v1":             {Bootstrap: goneAddrs},
			"peer id mismatch":     {Bootstrap: []string{strings.Replace(hub.Addrs()[0], hub.host.ID().String(), gone.host.ID().String(), 1)}},
		} {
			config.Network = w.machine(simnet.Open)
			if _, err := start(w, config).Rooms(w.Context()); !errors.Is(err, ErrNoPeers) || !strings.Contains(err.Error(), says) {
				w.Errorf("error = %v, want one that says %q", err, says)
			}
		}
	})
}
