package bots

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/beorn7/perks/quantile"
)

// tolerableLag is how late one tick in a hundred may be on a runner that keeps up.
const tolerableLag = 25 * time.Millisecond

// Summary is the outcome of a run.
type Summary struct {
	Players, Rooms int
	TickRate       float64
	JoinTime       Percentiles
	// Reliable and Unreliable are the traffic between bots, counted per recipient.
	Reliable, Unreliable Traffic
	// Refused counts messages that were not sent because a peer's queue was full.
	Refused    int
	Unverified Unverified
	// Failures counts what went wrong, by cause.
	Failures map[string]int
	// TickLag is how late the bots' ticks ran.
	TickLag Percentiles

	maxLatency time.Duration
}

// Traffic is one channel's messages. Latency is one way.
type Traffic struct {
	Sent, Received int
	Latency        Percentiles
}

// Unverified is the traffic with peers that are not bots of this run.
type Unverified struct{ Peers, Sent, Received int }

// Percentiles describes Count durations.
type Percentiles struct {
	Count              int
	P50, P90, P99, Max time.Duration
}

// Lost counts the reliable messages that did not arrive intact and in order.
func (s Summary) Lost() int { return s.Reliable.Sent - s.Reliable.Received }

// Overloaded reports whether this process could not keep up, so that its times
// say more about it than about the network.
func (s Summary) Overloaded() bool { return s.TickLag.P99 > tolerableLag }

// Err says why the run has failed, or is nil.
func (s Summary) Err() error {
	var errs []error
	for _, cause := range slices.Sorted(maps.Keys(s.Failures)) {
		errs = append(errs, fmt.Errorf("%d x %s", s.Failures[cause], cause))
	}
	if s.Lost() > 0 {
		errs = append(errs, fmt.Errorf("%d of %d reliable messages were lost", s.Lost(), s.Reliable.Sent))
	}
	if worst := max(s.Reliable.Latency.P99, s.Unreliable.Latency.P99); s.maxLatency > 0 && worst > s.maxLatency {
		errs = append(errs, fmt.Errorf("the 99th percentile of latency is %v, above the limit of %v", worst.Round(time.Microsecond), s.maxLatency))
	} else if s.maxLatency > 0 && s.Reliable.Latency.Count == 0 {
		errs = append(errs, errors.New("no bot heard another, so the latency limit could not be checked"))
	}
	return errors.Join(errs...)
}

// timings estimates percentiles in bounded memory. The zero timings is empty.
type timings struct {
	stream *quantile.Stream
	most   time.Duration
}

func (t *timings) add(d time.Duration) {
	if t.stream == nil {
		// Each percentile's rank is right to within this much.
		t.stream = quantile.NewTargeted(map[float64]float64{0.5: 0.005, 0.9: 0.002, 0.99: 0.0005})
	}
	t.stream.Insert(float64(d))
	t.most = max(t.most, d)
}

func (t *timings) percentiles() Percentiles {
	if t.stream == nil {
		return Percentiles{}
	}
	at := func(q float64) time.Duration { return time.Duration(t.stream.Query(q)) }
	return Percentiles{t.stream.Count(), at(0.5), at(0.9), at(0.99), t.most}
}
