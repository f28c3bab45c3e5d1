// Package roomtest runs real servers, clients and WebRTC connections on a
// virtual network, so that a game can test its multiplayer code under latency,
// loss, NATs and partitions. Nothing touches a real socket.
//
// Inside a testing/synctest bubble time is virtual too: an hour of play takes
// seconds, and a join takes the same time on every run.
//
//	synctest.Test(t, func(t *testing.T) {
//		world := roomtest.New(t, roomtest.Config{RTT: 50 * time.Millisecond})
//		players := world.Room(3, client.RoomConfig{})
//		players[1].Room.Broadcast(client.Reliable, []byte("hello"))
//		heard := players[2].Await(client.Message)
//	})
package roomtest

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/roomlink/roomlink/internal/simnet"
)

// TB is the part of testing.TB that a World uses.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Config describes a World. The zero Config is a perfect network with one server.
type Config struct {
	// Seed decides the players' keys and the network's loss and jitter. It is
	// logged if the test fails. Goroutine order and WebRTC's own random values
	// are not seeded.
	Seed uint64
	// RTT is the round trip between any two machines. Jitter adds up to that much
	// to each trip.
	RTT, Jitter time.Duration
	// Loss is the chance, from 0 to 1, that a UDP packet is lost, in bursts of
	// LossBurst on average. TCP loses nothing.
	Loss      float64
	LossBurst int
	// Bandwidth caps each machine in each direction, in bits a second. Zero means no cap.
	Bandwidth int64

	// Servers is the number of signaling servers. Zero means one.
	Servers int
	// TURN has each server offer STUN, and a TURN relay over UDP and TCP. Without
	// it, players behind NATs may find no path to each other.
	TURN bool
	// Private servers admit only holders of a token, and their guests. Managed
	// ones are private, and lease rooms too. See Server.IssueToken.
	Private, Managed bool
	// ServerLogger, if set, gets the servers' logs.
	ServerLogger *slog.Logger
}

// conditions returns the network's share of c, and fails the test if c is out of range.
func (c Config) conditions(tb TB) simnet.Config {
	tb.Helper()
	if !(c.Loss >= 0 && c.Loss <= 1) || min(c.RTT, c.Jitter) < 0 || min(c.LossBurst, c.Servers) < 0 || c.Bandwidth < 0 {
		tb.Fatalf("roomtest: Loss must be from 0 to 1, and nothing negative: %+v", c)
	}
	return simnet.Config{Seed: c.Seed, RTT: c.RTT, Jitter: c.Jitter, Loss: c.Loss, LossBurst: c.LossBurst, Bandwidth: c.Bandwidth}
}

// World is a virtual network with its servers and players. The test's cleanup
// closes all of them.
type World struct {
	// Servers are in the order in which players try them.
	Servers []*Server

	tb      TB
	config  Config
	network *simnet.Network

	mu      sync.Mutex
	keys    *rand.ChaCha8
	players []*Player
}

// New starts a world with its servers running. In a synctest bubble, call it
// inside the bubble.
func New(tb TB, config Config) *World {
	tb.Helper()
	var seed [32]byte
	copy(seed[:], fmt.Sprint(config.Seed))
	w := &World{tb: tb, config: config, network: simnet.New(config.conditions(tb)), keys: rand.NewChaCha8(seed)}
	tb.Cleanup(w.close)
	for i := range cmp.Or(config.Servers, 1) {
		w.Servers = append(w.Servers, w.newServer(fmt.Sprintf("signal%d.test", i+1)))
	}
	return w
}

func (w *World) close() {
	if w.tb.Failed() {
		w.tb.Logf("roomtest: seed %d", w.config.Seed)
	}
	w.mu.Lock()
	players := slices.Clone(w.players)
	w.mu.Unlock()
	var closing sync.WaitGroup
	for _, player := range players {
		closing.Go(func() { _ = player.Close() })
	}
	closing.Wait()
	for _, server := range w.Servers {
		server.Stop()
	}
	w.network.Close()
}

// SetConditions replaces the network's RTT, Jitter, Loss, LossBurst and Bandwidth,
// all five at once. The other fields have no effect here.
func (w *World) SetConditions(config Config) {
	w.tb.Helper()
	config.Seed = w.config.Seed
	w.network.SetConditions(config.conditions(w.tb))
}

// Partition cuts two machines off from each other until heal is called.
func (w *World) Partition(a, b *Machine) (heal func()) { return w.network.Partition(a.host, b.host) }
