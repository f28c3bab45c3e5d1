//go:build unix

package main

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"os"
	"runtime"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/server"
)

const bareVerify side = "bare Ed25519 verify"

func serverScenarios() []scenario {
	return []scenario{relayRate(), crowdedServer(64), crowdedServer(2)}
}

// relayRate relays offers of 500 bytes in 64 rooms over loopback TCP, with one in
// flight in each room. Both sides count per second of CPU time on one core.
func relayRate() scenario {
	r := row{name: "server/signals relayed per core", unit: perSecond, target: 0.7}
	return scenario{rows: []row{r}, baseline: bareVerify, reps: 7, run: func(t *trial) {
		work := load{Peers: 128, RoomSize: 2, Signals: size(t, 12_800, 128)}
		if t.side == bareVerify {
			key, digest := identity.Generate(), make([]byte, 32)
			public, signature := must(key.ID().PublicKey()), key.Sign(digest)
			t.add(r, perCPUSecond(work.Signals, func() {
				for range work.Signals {
					if !ed25519.Verify(public, digest, signature) {
						fail("the signature does not verify")
					}
				}
			}))
			return
		}
		step := serveLoad(work)
		step()
		t.add(r, perCPUSecond(work.Signals, step))
	}}
}

// crowdedServer registers 10,000 peers, and then relays among them. Memory is all
// that the runtime holds, without the kernel's socket buffers. It needs a hard
// limit of over 10,000 descriptors.
func crowdedServer(roomSize int) scenario {
	name := fmt.Sprintf("server/10,000 peers in rooms of %d, ", roomSize)
	memory := row{name: name + "memory per idle peer", unit: kibibytes, limit: 32}
	registered := row{name: name + "registrations per core", unit: perSecond}
	relayed := row{name: name + "signals per core", unit: perSecond}
	return scenario{rows: []row{memory, registered, relayed}, reps: 3, run: func(t *trial) {
		work := load{Peers: size(t, 10_000, 128), RoomSize: roomSize, Signals: size(t, 10_000, 128)}
		step := serveLoad(work)
		_, before := settledMemory()
		t.add(registered, perCPUSecond(work.Peers, step))
		_, after := settledMemory()
		t.add(memory, (after-before)/float64(work.Peers)/1024)
		t.add(relayed, perCPUSecond(work.Signals, step))
	}}
}

func perCPUSecond(count int, work func()) float64 {
	before := cpuTime()
	work()
	return float64(count) / (cpuTime() - before).Seconds()
}

// serveLoad makes this process a server on one core, with its clients in another
// process. Each call of step has them take their next step, and waits for its end.
func serveLoad(work load) (step func()) {
	runtime.GOMAXPROCS(1)
	// The clients answer pings only while they read.
	work.URL = startServer(server.Config{PeerTimeout: time.Hour})
	cmd := must(job{Load: &work}.command(context.Background()))
	cmd.Stderr = os.Stderr
	orders, reports := must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))
	check(cmd.Start())
	return func() {
		must(io.WriteString(orders, "\n"))
		if !reports.Scan() || reports.Text() != stepDone {
			fail("the server's clients failed: %s", reports.Text())
		}
	}
}
