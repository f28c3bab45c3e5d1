package bots

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/roomtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const rtt = 40 * time.Millisecond

// arena runs bots on a virtual network.
type arena struct {
	*roomtest.World
	t *testing.T

	mu      sync.Mutex
	players []*roomtest.Player
}

func inArena(t *testing.T, network roomtest.Config, test func(*testing.T, *arena)) {
	synctest.Test(t, func(t *testing.T) { test(t, &arena{World: roomtest.New(t, network), t: t}) })
}

func (a *arena) run(ctx context.Context, config Config) Summary {
	a.t.Helper()
	config.Timeout = 10 * time.Second
	config.NewClient = func(network.Stack) (*client.Client, func(), error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		player := a.Player(roomtest.PlayerConfig{})
		a.players = append(a.players, player)
		return player.Client, func() { _ = player.Close() }, nil
	}
	summary, err := Run(ctx, config)
	if err != nil {
		a.t.Fatal(err)
	}
	return summary
}

func wantFailure(t *testing.T, s Summary, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err := s.Err(); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("error = %v, want %q", err, text)
		}
	}
}

func TestRoomsOfTheirOwn(t *testing.T) {
	inArena(t, roomtest.Config{RTT: rtt}, func(t *testing.T, a *arena) {
		s := a.run(t.Context(), Config{Players: 7, RoomSize: 4, For: 2 * time.Second, TickRate: 10, MaxLatency: rtt})
		const links = 4*3 + 3*2
		if s.Err() != nil || s.Rooms != 2 || s.JoinTime.Count != 5 || s.Unverified != (Unverified{}) || s.Overloaded() {
			t.Errorf("%v: %+v", s.Err(), s)
		}
		if s.Reliable.Received < links*5 || s.Unreliable.Received < links*19 {
			t.Errorf("too little traffic for %d links: %+v", links, s)
		}
		if latency := s.Unreliable.Latency.P50; latency < rtt/2 || latency > rtt/2+time.Millisecond || s.JoinTime.P50 < rtt {
			t.Errorf("latency = %v and join = %v, at a round trip of %v", latency, s.JoinTime.P50, rtt)
		}
	})
}

func TestShortestRunGreetsOverEveryLink(t *testing.T) {
	inArena(t, roomtest.Config{RTT: rtt}, func(t *testing.T, a *arena) {
		s := a.run(t.Context(), Config{Players: 4, RoomSize: 4, Ramp: new(time.Duration), TickRate: minTickRate})
		if s.Err() != nil || s.Reliable.Received != 4*3 {
			t.Errorf("%v: %+v", s.Err(), s)
		}
	})
}

func TestChurnAndLossCostNoReliableMessage(t *testing.T) {
	inArena(t, roomtest.Config{Seed: 1, RTT: rtt, Loss: 0.03}, func(t *testing.T, a *arena) {
		s := a.run(t.Context(), Config{Players: 4, RoomSize: 4, For: 5 * time.Second, Churn: 300 * time.Millisecond})
		if s.Err() != nil || s.JoinTime.Count < 10 || s.Unreliable.Received >= s.Unreliable.Sent {
			t.Errorf("%v: %+v", s.Err(), s)
		}
	})
}

func TestLatencyLimit(t *testing.T) {
	inArena(t, roomtest.Config{RTT: rtt}, func(t *testing.T, a *arena) {
		wantFailure(t, a.run(t.Context(), Config{Players: 2, RoomSize: 2, For: time.Second, MaxLatency: rtt / 4}), "above the limit of 10ms")
	})
}

func TestUnpluggedBotLosesMessages(t *testing.T) {
	inArena(t, roomtest.Config{RTT: rtt}, func(t *testing.T, a *arena) {
		s := a.run(t.Context(), Config{Players: 3, RoomSize: 3, For: 20 * time.Second, TickRate: 4, OnPlay: func(int, float64) {
			a.players[2].SetOffline(true)
		}})
		wantFailure(t, s, "reliable messages were lost", "link between bots: lost")
	})
}

func TestLinkThatFormsLateIsNoFailure(t *testing.T) {
	for _, healed := range []bool{true, false} {
		inArena(t, roomtest.Config{RTT: rtt}, func(t *testing.T, a *arena) {
			room := a.Player(roomtest.PlayerConfig{}).MustHost(client.RoomConfig{})
			s := a.run(t.Context(), Config{Players: 2, Room: room.Invite(), For: time.Minute, TickRate: 1, OnPlay: func(int, float64) {
				if heal := a.Partition(a.players[0].Machine, a.players[1].Machine); healed {
					time.AfterFunc(20*time.Second, heal)
				}
			}})
			if !healed {
				wantFailure(t, s, "never formed")
			} else if s.Err() != nil || s.Reliable.Received == 0 {
				t.Errorf("%v: %+v", s.Err(), s)
			}
		})
	}
}

func TestGivenRoom(t *testing.T) {
	inArena(t, roomtest.Config{RTT: rtt}, func(t *testing.T, a *arena) {
		room := a.Player(roomtest.PlayerConfig{}).MustHost(client.RoomConfig{MaxPlayers: 3, Star: true})
		s := a.run(t.Context(), Config{Players: 3, Room: room.Invite(), For: time.Second})
		if s.Unverified.Peers != 1 || s.Unverified.Sent == 0 || s.Reliable.Sent != 0 || s.JoinTime.Count != 2 {
			t.Errorf("%+v", s)
		}
		wantFailure(t, s, "1 x join: room is full")
	})
}

func TestTheGameCrashingIsAFailure(t *testing.T) {
	for span, cause := range map[time.Duration]string{3 * time.Second: "interrupted", time.Minute: "lost"} {
		inArena(t, roomtest.Config{RTT: rtt}, func(t *testing.T, a *arena) {
			game := a.Player(roomtest.PlayerConfig{})
			invite := game.MustHost(client.RoomConfig{}).Invite()
			s := a.run(t.Context(), Config{Players: 2, Room: invite, For: span, TickRate: 4, OnPlay: func(int, float64) {
				time.AfterFunc(time.Second, func() { game.SetOffline(true) })
			}})
			wantFailure(t, s, "2 x link to another peer: "+cause)
		})
	}
}

func TestInterruptedRunIsNoFailure(t *testing.T) {
	inArena(t, roomtest.Config{RTT: rtt}, func(t *testing.T, a *arena) {
		ctx, cancel := context.WithTimeout(t.Context(), 2100*time.Millisecond)
		defer cancel()
		s := a.run(ctx, Config{Players: 5, RoomSize: 5, Ramp: new(4 * time.Second), For: time.Hour})
		if s.Err() != nil || s.JoinTime.Count != 1 || s.Reliable.Received == 0 {
			t.Errorf("%v: %+v", s.Err(), s)
		}
	})
}

func TestClientErrorEndsTheRun(t *testing.T) {
	_, err := Run(t.Context(), Config{Players: 2, RoomSize: 2, For: time.Hour, NewClient: func(network.Stack) (*client.Client, func(), error) {
		return nil, nil, client.ErrInvalidServer
	}})
	if !errors.Is(err, client.ErrInvalidServer) {
		t.Errorf("error = %v", err)
	}
}

func TestDefaultTickRateFallsWithLoad(t *testing.T) {
	for size, want := range map[int]float64{2: 20, 8: 8, 64: 1} {
		if config, err := (Config{Players: 64, RoomSize: size}).settle(); err != nil || config.TickRate != want {
			t.Errorf("rooms of %d: %v ticks a second, want %v (%v)", size, config.TickRate, want, err)
		}
	}
}
