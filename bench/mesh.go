//go:build unix

package main

import (
	"math/rand/v2"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

func meshScenarios() []scenario {
	return []scenario{meshOf32(), meshOf64(), vanishedPeer()}
}

// timeMesh runs on loopback, from the host's start until a message has crossed
// every link each way.
func timeMesh(t *trial, players int) time.Duration {
	v, began := onLoopback(t), time.Now()
	v.gather(size(t, players, 3))
	return time.Since(began)
}

func meshOf32() scenario {
	formed := row{name: "mesh/32 players", unit: milliseconds, target: 2}
	return scenario{rows: []row{formed}, baseline: stock, reps: 5, run: func(t *trial) {
		t.addTime(formed, timeMesh(t, 32))
	}}
}

// meshOf64 has 1,024 descriptors for its players and their server.
func meshOf64() scenario {
	formed := row{name: "mesh/64 players in 1,024 descriptors", unit: milliseconds}
	peak := row{name: "mesh/64 players in 1,024 descriptors, peak resident", unit: mebibytes, limit: 700}
	return scenario{rows: []row{formed, peak}, baseline: stock, reps: 3, run: func(t *trial) {
		limitDescriptors()
		t.addTime(formed, timeMesh(t, 64))
		t.add(peak, peakResidentBytes()/(1<<20))
	}}
}

// vanishedPeer has two players send 60 updates a second at 50 ms RTT, unplugs one
// at a random moment, and waits for the other's first word of it.
func vanishedPeer() scenario {
	r := row{name: "mesh/noticing a vanished peer", unit: milliseconds, target: 4}
	return scenario{rows: []row{r}, baseline: stock, reps: 9, waits: true, run: func(t *trial) {
		players := inWorld(t, roomtest.Config{RTT: rtt}).gather(2)
		players[1].onMessage(func(client.Event) {})
		noticed := players[0].expect(client.PeerInterrupted)
		unplug, frames := time.After(time.Second+rand.N(2*time.Second)), time.Tick(frame) //nolint:gosec // It only spreads the phase of timers.
		var vanished time.Time
		for update := make([]byte, updateBytes); ; {
			select {
			case <-frames:
				players[0].update(update)
				players[1].update(update)
			case vanished = <-unplug:
				players[1].machine.SetOffline(true)
			case <-noticed:
				if vanished.IsZero() {
					fail("a peer that was there was reported as interrupted")
				}
				t.addTime(r, time.Since(vanished))
				return
			}
		}
	}}
}
