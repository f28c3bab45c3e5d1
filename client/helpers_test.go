package client_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

const rtt = 50 * time.Millisecond

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// inWorld runs test in virtual time. The bubble fails it if a goroutine is left.
func inWorld(t *testing.T, config roomtest.Config, test func(*testing.T, *roomtest.World)) {
	t.Helper()
	if config.RTT == 0 {
		config.RTT = rtt
	}
	synctest.Test(t, func(t *testing.T) { test(t, roomtest.New(t, config)) })
}

// inBothKinds runs test for an invite-only room and an open one.
func inBothKinds(t *testing.T, config roomtest.Config, test func(*testing.T, *roomtest.World, client.RoomConfig)) {
	t.Helper()
	for name, room := range map[string]client.RoomConfig{"invite-only": {}, "open": {Open: true}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, config, func(t *testing.T, world *roomtest.World) { test(t, world, room) })
		})
	}
}

func newPlayer(world *roomtest.World) *roomtest.Player { return world.Player(roomtest.PlayerConfig{}) }

func playerWith(world *roomtest.World, config client.Config) *roomtest.Player {
	return world.Player(roomtest.PlayerConfig{Client: config})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// within fails unless action takes at most limit of virtual time.
func within(t *testing.T, limit time.Duration, action func()) {
	t.Helper()
	start := time.Now()
	action()
	if took := time.Since(start); took > limit {
		t.Fatalf("took %v of virtual time, want at most %v", took, limit)
	}
}

// talk proves that a reliable message gets from one player to another, and back.
func talk(t *testing.T, a, b *roomtest.Player) {
	t.Helper()
	for _, pair := range [][2]*roomtest.Player{{a, b}, {b, a}} {
		must(t, pair[0].Room.Send(pair[1].ID(), client.Reliable, []byte("ping")))
		event := pair[1].Await(client.Message)
		equal(t, "message", string(event.Data), "ping")
		equal(t, "sender", event.Peer, pair[0].ID())
	}
}

// admit has joiner join host's room, and waits until both know.
func admit(t *testing.T, host, joiner *roomtest.Player, invite string) {
	t.Helper()
	joiner.MustJoin(invite)
	equal(t, "first peer", joiner.Await(client.PeerJoined).Peer, host.ID())
	for host.Await(client.PeerJoined).Peer != joiner.ID() {
		continue
	}
}

// drain returns the events that arrive within a span of virtual time.
func drain(room *client.Room, span time.Duration) []client.Event {
	ctx, cancel := context.WithTimeout(context.Background(), span)
	defer cancel()
	return slices.Collect(room.Events(ctx))
}

func count(events []client.Event, kind client.EventKind) (n int) {
	for _, event := range events {
		if event.Kind == kind {
			n++
		}
	}
	return n
}
