//go:build unix

package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
)

// side is whose figure a process measures.
type side string

const (
	ours  side = "roomlink"
	stock side = "stock pion"
)

// row is one line of the report. It has at most one of target, limit and allowance.
type row struct {
	name string // begins with its group and a slash
	unit unit
	// quantile picks the figure from the samples. Zero means the median.
	quantile float64
	// target is the least ratio to the baseline.
	target float64
	// limit is the most that our figure may be.
	limit float64
	// allowance is how far our figure may be above the baseline's.
	allowance float64
	// rivals repeats the row for each further library.
	rivals bool
}

type unit string

const (
	milliseconds unit = "ms"
	microseconds unit = "µs"
	kibibytes    unit = "KiB"
	mebibytes    unit = "MiB"
	ofOneCore    unit = "% of a core"
	allocations  unit = "allocs"
	perSecond    unit = "/s"
	megabytesPS  unit = "MB/s"
	ofThoseSent  unit = "% of sent"
)

func (u unit) moreIsBetter() bool { return u == perSecond || u == megabytesPS || u == ofThoseSent }

// scenario is a piece of work that yields some rows.
type scenario struct {
	rows []row
	// run does the work once, as the trial's side, and records each row.
	run func(*trial)
	// baseline is empty if nothing else can do the work.
	baseline side
	reps     int
	// waits marks work that is bound by the network's delay and not by the CPU. Its
	// sides run at once, and its repetitions overlap in one process. Otherwise each
	// repetition has a process and the machine to itself, and the sides take turns.
	waits bool
}

var groups = []string{"join", "mesh", "throughput", "memory", "server", "game", "features"}

func catalogue() []scenario {
	return slices.Concat(joinScenarios(), meshScenarios(), throughputScenarios(), memoryScenarios(), serverScenarios(), gameScenarios(), featureScenarios())
}

func (s scenario) group() string {
	group, _, _ := strings.Cut(s.rows[0].name, "/")
	return group
}

// samples holds each row's measurements by its name.
type samples map[string][]float64

// outcome is what one side of a scenario came to.
type outcome struct {
	side    side
	samples samples
	err     error
}

// measure runs every side of s. Ours is the first outcome.
func (o options) measure(ctx context.Context, s scenario) []*outcome {
	sides := []side{ours}
	if s.baseline != "" && !o.oursOnly {
		sides = append(sides, s.baseline)
	}
	if slices.ContainsFunc(s.rows, func(r row) bool { return r.rivals }) && !o.oursOnly {
		sides = append(sides, goLibp2p)
		if o.Datachannel != "" {
			sides = append(sides, datachannel)
		}
	}
	var outcomes []*outcome
	for _, side := range sides {
		outcomes = append(outcomes, &outcome{side: side, samples: samples{}})
	}
	add := func(to *outcome, first, count int) {
		if to.err != nil {
			return
		}
		var more samples
		more, to.err = job{Scenario: s.rows[0].name, Side: to.side, First: first, Count: count, settings: o.settings}.collect(ctx)
		for name, values := range more {
			to.samples[name] = append(to.samples[name], values...)
		}
	}
	reps := cmp.Or(o.reps, s.reps)
	if o.Smoke {
		reps = cmp.Or(o.reps, 1)
	}
	if s.waits {
		var running sync.WaitGroup
		for _, to := range outcomes {
			running.Go(func() { add(to, 0, reps) })
		}
		running.Wait()
		return outcomes
	}
	for rep := range reps {
		for _, to := range outcomes {
			add(to, rep, 1)
		}
	}
	return outcomes
}
