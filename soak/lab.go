//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/roomlink/roomlink/internal/pause"
)

// A sample is the least of a few readings, since the last links may still be closing.
const (
	readings   = 3
	readingGap = 100 * time.Millisecond
)

// lab is one run: its children, and what has been found out about them.
type lab struct {
	ctx           context.Context
	abort         context.CancelCauseFunc
	out           io.Writer
	began         time.Time
	serverProgram string
	children      sync.WaitGroup
	subjects      []*subject

	mu       sync.Mutex
	findings *Journal
}

// subject is a long-lived process that must not grow.
type subject struct {
	name    string
	usage   func() (Usage, error)
	joins   func() int64
	samples []sample
}

func newLab(ctx context.Context, out io.Writer) (*lab, error) {
	dir, err := os.MkdirTemp("", "roomlink-soak")
	if err != nil {
		return nil, err
	}
	l := &lab{out: out, serverProgram: filepath.Join(dir, "signal-server"), findings: newJournal()}
	l.ctx, l.abort = context.WithCancelCause(ctx)
	build := exec.CommandContext(ctx, "go", "build", "-o", l.serverProgram, "github.com/roomlink/roomlink/cmd/signal-server")
	if output, err := build.CombinedOutput(); err != nil {
		l.close()
		return nil, fmt.Errorf("building signal-server: %w\n%s", err, output)
	}
	l.began = time.Now()
	return l, nil
}

func (l *lab) close() {
	l.abort(nil)
	l.children.Wait()
	_ = os.RemoveAll(filepath.Dir(l.serverProgram))
}

func (l *lab) lock() (unlock func()) {
	l.mu.Lock()
	return l.mu.Unlock
}

func (l *lab) count(what string) {
	defer l.lock()()
	l.findings.Counts[what]++
}

// collect takes over a player's journal.
func (l *lab) collect(p *player) error {
	var j Journal
	if err := p.call("Journal", struct{}{}, &j); err != nil {
		return err
	}
	defer l.lock()()
	l.findings.Links = append(l.findings.Links, j.Links...)
	for what, n := range j.Counts {
		l.findings.Counts[what] += n
	}
	for what, n := range j.Faults {
		l.findings.Faults[what] += n
	}
	return nil
}

// checkpoint audits the links that have ended, and samples every subject. Nobody
// may be joining or linked meanwhile. A fault ends the run.
func (l *lab) checkpoint(progress string, players ...*player) error {
	pause.For(l.ctx, readingGap)
	for _, p := range players {
		if err := l.collect(p); err != nil {
			return err
		}
	}
	audit(l.findings.Links, l.findings)
	l.findings.Links = nil

	now := make([]Usage, len(l.subjects))
	for reading := range readings {
		for i, s := range l.subjects {
			u, err := s.usage()
			if err != nil {
				return err
			}
			if reading > 0 {
				u = least(u, now[i])
			}
			now[i] = u
		}
		pause.For(l.ctx, readingGap)
	}
	line := fmt.Sprintf("%7v %s", time.Since(l.began).Round(time.Second), progress)
	for i, s := range l.subjects {
		s.samples = append(s.samples, sample{time.Since(l.began), int(s.joins()), now[i]})
		line += fmt.Sprintf("  %s %d/%d/%d", s.name, now[i][goroutines], now[i][descriptors], now[i][heap]>>10)
	}
	if len(l.subjects[0].samples) == 1 {
		fmt.Fprintln(l.out, "Each process at rest, as goroutines/descriptors/KiB of live heap:")
	}
	fmt.Fprintln(l.out, line)
	if len(l.findings.Faults) > 0 {
		return errors.New("stopped at the first fault")
	}
	return nil
}

// conclude prints the final tables, and returns why the run has failed, if it has.
func (l *lab) conclude() error {
	table := tabwriter.NewWriter(l.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table)
	for _, what := range slices.Sorted(maps.Keys(l.findings.Counts)) {
		fmt.Fprintf(table, "%9d  %s\n", l.findings.Counts[what], what)
	}
	failure := context.Cause(l.ctx)
	if failure == nil {
		fmt.Fprintln(table, "\nMedian of the middle third > of the last:\nprocess\tjoins between\tgoroutines\tdescriptors\theap KiB\tKiB allowed")
		for _, s := range l.subjects {
			t := trendOf(s.samples)
			t.judge(s.name, l.findings)
			allowed := "too short a run to judge"
			if t.warm {
				allowed = fmt.Sprint("+", t.allowed(heap)>>10)
			}
			fmt.Fprintf(table, "%s\t%d\t%d > %d\t%d > %d\t%d > %d\t%s\n", s.name, t.joins, t.middle[goroutines], t.last[goroutines],
				t.middle[descriptors], t.last[descriptors], t.middle[heap]>>10, t.last[heap]>>10, allowed)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(l.findings.Faults)) {
		failure = errors.Join(failure, fmt.Errorf("FAIL (%d times): %s", l.findings.Faults[what], what))
	}
	if failure == nil {
		fmt.Fprintln(table, "\nPASS")
	}
	return errors.Join(failure, table.Flush())
}
