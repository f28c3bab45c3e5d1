package client

import (
	"runtime"
	"runtime/metrics"
)

const maxHandshakes = 16

// pace limits how many links a player offers at once. Many players in one process
// would otherwise slow each other's handshakes until all of them time out.
type pace struct{ earned int }

// limit starts lower the more players there are to be doing the same.
func (p pace) limit(members int) int { return min(2*MaxPlayers/members+p.earned, maxHandshakes) }

// linked allows one more after a handshake, or one fewer if the process is busy.
func (p *pace) linked(busy bool) {
	if busy {
		p.earned = max(p.earned-1, 0)
	} else {
		p.earned = min(p.earned+1, maxHandshakes)
	}
}

// processIsBusy reports whether goroutines are queueing for the processors. A
// handshake's duration cannot tell that from a long round trip.
func processIsBusy() bool {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64() > 16*uint64(runtime.GOMAXPROCS(0))
}
