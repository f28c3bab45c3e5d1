//go:build unix

package main

import (
	"bytes"
	"encoding/binary"
	"sync"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

const (
	gamePlayers = 8
	updateBytes = 100
	// frame is a game's tick.
	frame = time.Second / 60
	// lossBurst is the mean length of a run of lost packets.
	lossBurst = 5
	// stragglerWait is how long an update may arrive after play and still count.
	stragglerWait = time.Second
)

func gameScenarios() []scenario {
	return []scenario{
		game("2% loss", 0, false),
		game("2% loss, transfer", 0, true),
		game("2% loss in bursts", lossBurst, false),
		game("2% loss in bursts, transfer", lossBurst, true),
	}
}

// game has eight players in a mesh each send 60 unreliable updates of 100 bytes a
// second, at 50 ms RTT. Play lasts three seconds or, with a transfer, until one
// player has sent another 4 MiB reliably. Latency is one way, so at least 25 ms, and
// is of the updates that arrived: read it beside their share. CPU includes the
// virtual network's.
func game(name string, burst int, withTransfer bool) scenario {
	name = "game/" + name + ": "
	var (
		p50           = row{name: name + "p50", unit: milliseconds}
		p99           = row{name: name + "p99", unit: milliseconds}
		delivered     = row{name: name + "delivered", unit: ofThoseSent}
		cpu           = row{name: name + "CPU", unit: ofOneCore}
		busyP99       = row{name: name + "p99 on its link", unit: milliseconds}
		busyDelivered = row{name: name + "delivered on its link", unit: ofThoseSent}
		speed         = row{name: name + "its speed", unit: megabytesPS}
	)
	s := scenario{rows: []row{p50, p99, delivered, cpu}, baseline: stock, reps: 3}
	if withTransfer {
		p99.target, busyP99.target = 2, 2
		s.rows = []row{p50, p99, delivered, cpu, busyP99, busyDelivered, speed}
	}
	s.run = func(t *trial) {
		v := inWorld(t, roomtest.Config{RTT: rtt})
		m := newPlay(v.gather(size(t, gamePlayers, 3)))
		v.world.SetConditions(roomtest.Config{RTT: rtt, Loss: 0.02, LossBurst: burst})
		t.add(cpu, cpuShare(func() {
			defer m.start()()
			if withTransfer {
				t.add(speed, bulkSpeed(t, m.transfer))
				time.Sleep(100 * time.Millisecond) // So that even the shortest transfer sees some updates.
			} else {
				time.Sleep(size(t, 3*time.Second, 200*time.Millisecond))
			}
			if t.Smoke {
				<-m.heard // On a busy machine, so short a game may pass without an update.
			}
		}))
		time.Sleep(size(t, stragglerWait, 2*rtt))
		m.mu.Lock()
		defer m.mu.Unlock()
		all, busy := m.all.summary(), m.busy.summary()
		t.add(p50, all.p50)
		t.add(p99, all.p99)
		t.add(delivered, all.delivered)
		t.add(busyP99, busy.p99)
		t.add(busyDelivered, busy.delivered)
	}
	return s
}

// play is a game in progress. An update is its time of sending, over and over.
type play struct {
	players []*player
	// transfer goes from the second player to the first.
	transfer *stream
	epoch    time.Time
	// heard is closed by the first update on the transfer's link.
	heard chan struct{}

	mu        sync.Mutex
	all, busy tally // busy is of the transfer's link and direction
}

type tally struct {
	sent      int
	latencies []float64 // in milliseconds
}

func (t tally) summary() (s struct{ p50, p99, delivered float64 }) {
	if len(t.latencies) == 0 || len(t.latencies) > t.sent {
		fail("%d of %d updates arrived", len(t.latencies), t.sent)
	}
	s.p50, s.p99 = quantile(t.latencies, 0.5), quantile(t.latencies, 0.99)
	s.delivered = 100 * float64(len(t.latencies)) / float64(t.sent)
	return s
}

func newPlay(players []*player) *play {
	m := &play{players: players, transfer: newStream(players[1], players[0], bulkMessage), epoch: time.Now(), heard: make(chan struct{})}
	for i, p := range players {
		p.onMessage(func(event client.Event) {
			if event.Channel == client.Reliable {
				m.transfer.receive(event)
			} else {
				m.receive(event.Data, i == 0 && event.Peer == players[1].id())
			}
		})
	}
	return m
}

func encodeUpdate(sent uint64) []byte {
	return bytes.Repeat(binary.LittleEndian.AppendUint64(nil, sent), updateBytes/8+1)[:updateBytes]
}

func (m *play) clock() uint64 { return uint64(time.Since(m.epoch)) } //nolint:gosec // The clock is monotonic.

func (m *play) receive(update []byte, busy bool) {
	now := m.clock()
	if len(update) != updateBytes || !bytes.Equal(update[8:], update[:updateBytes-8]) {
		fail("an update came damaged")
	}
	latency := float64(now-binary.LittleEndian.Uint64(update)) / float64(time.Millisecond)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.all.latencies = append(m.all.latencies, latency)
	if busy {
		m.busy.latencies = append(m.busy.latencies, latency)
		if len(m.busy.latencies) == 1 {
			close(m.heard)
		}
	}
}

// start runs the players' frames, which are spread evenly in time.
func (m *play) start() (stop func()) {
	var loops sync.WaitGroup
	stopped := make(chan struct{})
	for i, p := range m.players {
		loops.Go(func() {
			time.Sleep(frame * time.Duration(i) / time.Duration(len(m.players)))
			for frames := time.Tick(frame); ; {
				p.update(encodeUpdate(m.clock()))
				m.mu.Lock()
				if m.all.sent += len(m.players) - 1; p == m.transfer.from {
					m.busy.sent++
				}
				m.mu.Unlock()
				select {
				case <-frames:
				case <-stopped:
					return
				}
			}
		})
	}
	return func() {
		close(stopped)
		loops.Wait()
	}
}
