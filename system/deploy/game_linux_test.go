//go:build system

package deploy

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
)

func newPlayer(t *testing.T, config client.Config) *client.Client {
	t.Helper()
	player, err := client.New(config)
	check(t, err)
	t.Cleanup(func() { _ = player.Close() })
	return player
}

// game is a host and a member who send each other numbered reliable messages,
// 50 a second. A gap, a repeat or the other's leaving fails the test.
type game struct {
	t     *testing.T
	sides [2]side
}

type side struct {
	room        *client.Room
	sent, heard atomic.Int64
	// longest is the longest time between two messages.
	longest atomic.Int64
}

func startGame(t *testing.T, host, member client.Config, config client.RoomConfig) *game {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	g := &game{t: t}
	var err error
	g.sides[0].room, err = newPlayer(t, host).Host(ctx, config)
	check(t, err)
	g.sides[1].room, err = newPlayer(t, member).Join(ctx, g.host().Invite())
	check(t, err)
	await(t, "the host's link", func() bool { return len(g.host().Peers()) > 0 })

	var playing sync.WaitGroup
	t.Cleanup(playing.Wait)
	for i := range g.sides {
		self, other := &g.sides[i], g.sides[1-i].room.Self()
		playing.Go(func() { self.speak(t, other) })
		playing.Go(func() { self.listen(t, other) })
	}
	g.settle()
	return g
}

func (g *game) host() *client.Room { return g.sides[0].room }

func (s *side) speak(t *testing.T, to client.PeerID) {
	for ticks := time.Tick(20 * time.Millisecond); t.Context().Err() == nil; <-ticks {
		if err := s.room.Send(to, client.Reliable, strconv.AppendInt(nil, s.sent.Add(1), 10)); err != nil {
			t.Errorf("send: %v", err)
			return
		}
	}
}

func (s *side) listen(t *testing.T, to client.PeerID) {
	var last time.Time
	for {
		event, err := s.room.Next(t.Context())
		switch {
		case err != nil:
			return
		case event.Peer != to:
		case event.Kind == client.PeerLeft:
			t.Errorf("the other player left: %s, %v", event.Cause, event.Err)
		case event.Kind == client.Message:
			if want := strconv.FormatInt(s.heard.Add(1), 10); string(event.Data) != want {
				t.Errorf("got message %s, want %s", event.Data, want)
			}
			if !last.IsZero() {
				s.longest.Store(max(s.longest.Load(), int64(event.At.Sub(last))))
			}
			last = event.At
		}
	}
}

// settle waits until everything sent so far has arrived, and ten more messages.
func (g *game) settle() {
	g.t.Helper()
	for i := range g.sides {
		sent := g.sides[i].sent.Load() + 10
		await(g.t, "messages", func() bool { return g.sides[1-i].heard.Load() >= sent || g.t.Failed() })
	}
}

// pause returns the longest silence since the last call.
func (g *game) pause() time.Duration {
	return time.Duration(max(g.sides[0].longest.Swap(0), g.sides[1].longest.Swap(0))).Round(time.Millisecond)
}

// admit has a newcomer join with one call, and leave again. It returns when the join ended.
func (g *game) admit(config client.Config, invite string) time.Time {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(g.t.Context(), patience)
	defer cancel()
	room, err := newPlayer(g.t, config).Join(ctx, invite)
	check(g.t, err)
	joined := time.Now()
	check(g.t, room.Leave(ctx))
	return joined
}
