package simnet

import (
	"math/rand/v2"
	"time"
)

const (
	// A limited link queues this much time, or this many bytes if that is more.
	queueTime  = 100 * time.Millisecond
	queueBytes = 16 << 10
)

// link is one direction of a host's connection to the network.
type link struct {
	freeAt instant
}

// carry books the link for a packet that is ready at the given time, and
// returns when its last bit is through.
func (l *link) carry(ready instant, size int, bandwidth int64) instant {
	if bandwidth <= 0 {
		return ready
	}
	l.freeAt = max(l.freeAt, ready) + transmission(size, bandwidth)
	return l.freeAt
}

func (l *link) full(at instant, bandwidth int64) bool {
	return bandwidth > 0 && l.freeAt-at > max(queueTime, transmission(queueBytes, bandwidth))
}

func transmission(size int, bandwidth int64) time.Duration {
	return time.Duration(int64(size) * 8 * int64(time.Second) / bandwidth)
}

// flow is the luck of the traffic from one port to another.
type flow struct {
	random      *rand.Rand
	started     bool
	lostLast    bool
	lastArrival instant
}

func (n *Network) newFlow(from, to *Host, fromPort, toPort uint16) *flow {
	name := uint64(from.id)<<48 ^ uint64(to.id)<<32 ^ uint64(fromPort)<<16 ^ uint64(toPort)
	return &flow{random: rand.New(rand.NewPCG(n.config.Seed, name))} //nolint:gosec // Runs must repeat.
}

// loses decides the fate of the next datagram. Bursts follow the Gilbert
// model: two states, left at rates that keep the overall loss at config.Loss.
func (f *flow) loses(config *Config) bool {
	if config.Loss <= 0 {
		f.started = false
		return false
	}
	chance := config.Loss
	// Above burst/(burst+1), even independent losses come in longer runs than asked for.
	if burst := float64(config.LossBurst); f.started && config.Loss < burst/(burst+1) {
		if f.lostLast {
			chance = 1 - 1/burst
		} else {
			chance = config.Loss / (burst * (1 - config.Loss))
		}
	}
	f.started, f.lostLast = true, f.random.Float64() < chance
	return f.lostLast
}

// arrival returns when a packet that leaves at the given time reaches the other host.
func (f *flow) arrival(departure instant, config *Config) instant {
	due := departure + config.RTT/2
	if config.Jitter > 0 {
		return due + time.Duration(f.random.Int64N(int64(config.Jitter)+1))
	}
	f.lastArrival = max(f.lastArrival, due) // A shortened RTT must not reorder.
	return f.lastArrival
}
