//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// jobVariable holds a job, and makes this program a child that does it.
	jobVariable = "ROOMLINK_BENCH_JOB"
	// patience bounds one repetition.
	patience = 2 * time.Minute
	// stagger keeps overlapping repetitions from wanting the CPU at one moment.
	stagger = 70 * time.Millisecond
)

// settings are the options that reach a child.
type settings struct {
	Smoke                  bool
	CPUProfile, MemProfile string
	Datachannel            string
}

// job is a child process's work: Count repetitions of one side of a scenario.
// The child frees nothing that it sets up, since its exit does.
type job struct {
	Scenario     string // the name of its first row
	Side         side
	First, Count int
	settings
	// Load, if set, is the work instead.
	Load *load
}

func (j job) command(ctx context.Context) (*exec.Cmd, error) {
	self, err := os.Executable()
	encoded, encodeErr := json.Marshal(j)
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	if j.Side == goLibp2p {
		err = errors.Join(err, confine(cmd))
	}
	return cmd, errors.Join(err, encodeErr)
}

// collect has a child do the job.
func (j job) collect(ctx context.Context) (result samples, err error) {
	cmd, err := j.command(ctx)
	if err != nil {
		return nil, err
	}
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil && len(output) > 0 {
		return nil, errors.New(strings.TrimSpace(string(output)))
	} else if err != nil {
		return nil, fmt.Errorf("%w %.4000s", err, complaints.Bytes())
	}
	return result, json.Unmarshal(output, &result)
}

// serveJob returns only if this process is not a child. A child prints its
// samples as JSON, or why it failed.
func serveJob() {
	encoded := os.Getenv(jobVariable)
	if encoded == "" {
		return
	}
	var j job
	check(json.Unmarshal([]byte(encoded), &j))
	if j.Load != nil {
		j.Load.run()
		os.Exit(0)
	}
	if j.Side == goLibp2p {
		raiseLoopback()
	}
	all := catalogue()
	s := all[slices.IndexFunc(all, func(s scenario) bool { return s.rows[0].name == j.Scenario })]
	stopProfiles := j.startProfiles()
	time.AfterFunc(patience+time.Duration(j.Count)*stagger, func() {
		stopProfiles()
		fail("not done after %v", patience)
	})
	record := &record{samples: samples{}}
	var running sync.WaitGroup
	for i := range j.Count {
		running.Go(func() {
			time.Sleep(time.Duration(i) * stagger)
			s.run(&trial{side: j.Side, rep: j.First + i, settings: j.settings, record: record})
		})
	}
	running.Wait()
	stopProfiles()
	check(json.NewEncoder(os.Stdout).Encode(record.samples))
	os.Exit(0)
}

func (j job) startProfiles() (stop func()) {
	var heap io.Writer
	if j.Side == ours && j.CPUProfile != "" {
		check(pprof.StartCPUProfile(must(os.Create(j.CPUProfile))))
	}
	if j.Side == ours && j.MemProfile != "" {
		runtime.MemProfileRate, heap = 4096, must(os.Create(j.MemProfile))
	}
	return sync.OnceFunc(func() {
		pprof.StopCPUProfile()
		if heap != nil {
			runtime.GC()
			check(pprof.WriteHeapProfile(heap))
		}
	})
}

// trial is one repetition, in a child.
type trial struct {
	side side
	rep  int
	settings
	*record
}

type record struct {
	mu      sync.Mutex
	samples samples
}

func (r *record) add(to row, value float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.samples[to.name] = append(r.samples[to.name], value)
}

// addTime adds a duration in the row's unit.
func (r *record) addTime(to row, d time.Duration) {
	r.add(to, float64(d)/float64(map[unit]time.Duration{milliseconds: time.Millisecond, microseconds: time.Microsecond}[to.unit]))
}

// size returns full, or no more than tiny in a smoke run.
func size[T int | time.Duration](t *trial, full, tiny T) T {
	if t.Smoke {
		return min(full, tiny)
	}
	return full
}

var failing sync.Mutex

// fail ends a child from any goroutine. The first failure is the one reported.
func fail(format string, args ...any) {
	failing.Lock()
	fmt.Printf(format+"\n", args...)
	os.Exit(1)
}

func check(err error) {
	if err != nil {
		fail("%v", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
