//go:build linux

package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/wire"
)

// audit holds the two ends of each link against each other. A link whose sender
// was killed has only one end, and cannot be checked.
func audit(links []link, j *Journal) {
	sent, heard := map[uint64]stream{}, map[uint64]bool{}
	for _, l := range links {
		sent[l.Sent.ID], heard[l.Heard.ID] = l.Sent, true
	}
	for _, l := range links {
		out, known := sent[l.Heard.ID]
		if l.Heard.ID == 0 { // Nothing came that could name the stream.
			i := slices.IndexFunc(links, func(other link) bool {
				return other.Sent.From == l.Heard.From && other.Sent.To == l.Heard.To && !heard[other.Sent.ID] &&
					other.Began.Before(l.Ended) && l.Began.Before(other.Ended)
			})
			if known = i >= 0; known {
				out = links[i].Sent
			}
		}
		switch {
		case known && l.Heard.Count > out.Count:
			j.Faults["a message arrived that Send had refused"]++
		case l.Cause != client.Left:
		case !known:
			j.Counts["clean leaves without the sender's count"]++
		case l.Heard.Count < out.Count:
			j.Faults["reliable messages were missing after a clean leave"]++
		default:
			j.Counts["clean leaves with every message accounted for"]++
		}
	}
}

// A join is owed while a server is up and the room is in order. Even then it may
// meet a host that is just leaving, so a few may fail.
const (
	maxFailedInARow  = 3
	maxFailedPercent = 5
)

// owedJoins holds, for each client, whether its owed joins succeeded.
type owedJoins map[string][]bool

func (o owedJoins) judge(j *Journal) {
	all, failed := 0, 0
	for name, outcomes := range o {
		inARow := 0
		for _, ok := range outcomes {
			if all++; ok {
				inARow = 0
				continue
			}
			failed++
			if inARow++; inARow == maxFailedInARow {
				j.Faults[fmt.Sprintf("%s failed %d joins in a row while a server was up", name, inARow)]++
			}
		}
	}
	if all == failed || failed >= maxFailedInARow && 100*failed > maxFailedPercent*all {
		j.Faults[fmt.Sprintf("%d of %d joins failed while a server was up", failed, all)]++
	}
}

// Usage is what a process holds, by resource. The heap is in live bytes.
type Usage [3]int

const (
	goroutines = iota
	descriptors
	heap
)

// resources says how much each may grow: by noise, or by perJoin for each join
// if that is more.
var resources = [len(Usage{})]struct {
	name           string
	noise, perJoin int
}{
	goroutines:  {name: "goroutines", noise: 2},
	descriptors: {name: "descriptors", noise: 2},
	heap:        {name: "heap", noise: 128 << 10, perJoin: 256},
}

// sample is a process at rest, after so many joins.
type sample struct {
	age   time.Duration
	joins int
	usage Usage
}

// minSamples gives each third of a run two.
const minSamples = 6

// trend compares the median usage in a run's middle third with that in its last.
// The first third is warm-up, in which bounded tables fill. Even after that their
// maps double now and then, ever more rarely, since deleted slots count as used.
type trend struct {
	middle, last Usage
	// joins lie between the starts of those thirds.
	joins int
	// warm says that the nonce tables were full by then. Until they are, the heap must grow.
	warm bool
}

func trendOf(samples []sample) trend {
	third := len(samples) / 3
	middle, last := samples[len(samples)-2*third:][:third], samples[len(samples)-third:]
	return trend{
		middle: median(middle), last: median(last),
		joins: last[0].joins - middle[0].joins, warm: middle[0].age > wire.NonceLifetime,
	}
}

// median takes the lower of two.
func median(samples []sample) (u Usage) {
	for r := range u {
		sorted := slices.SortedFunc(slices.Values(samples), func(a, b sample) int { return a.usage[r] - b.usage[r] })
		u[r] = sorted[(len(sorted)-1)/2].usage[r]
	}
	return u
}

func least(a, b Usage) Usage {
	for r := range a {
		a[r] = min(a[r], b[r])
	}
	return a
}

func (t trend) allowed(resource int) int {
	return max(resources[resource].noise, resources[resource].perJoin*t.joins)
}

func (t trend) judge(process string, j *Journal) {
	for r, resource := range resources {
		if grown := t.last[r] - t.middle[r]; grown > t.allowed(r) && (t.warm || r != heap) {
			j.Faults[fmt.Sprintf("%s: %s grew by %d in %d joins, and %d is allowed", process, resource.name, grown, t.joins, t.allowed(r))]++
		}
	}
}
