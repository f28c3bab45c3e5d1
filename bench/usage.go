//go:build unix

package main

import (
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

func usage() (u syscall.Rusage) {
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return u
}

// cpuTime is this process's so far, the kernel's share included.
func cpuTime() time.Duration {
	u := usage()
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

// cpuShare returns the percentage of one core that this process used during work.
func cpuShare(work func()) float64 {
	began, before := time.Now(), cpuTime()
	work()
	return 100 * float64(cpuTime()-before) / float64(time.Since(began))
}

func peakResidentBytes() float64 {
	if runtime.GOOS == "darwin" {
		return float64(usage().Maxrss)
	}
	return float64(usage().Maxrss) * 1024
}

// settledMemory returns the bytes of live heap, and all that the runtime holds,
// stacks included. A stack halves with each collection, so settling takes a few.
func settledMemory() (heap, held float64) {
	for range 3 {
		debug.FreeOSMemory()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc), float64(stats.Sys - stats.HeapReleased)
}

// limitDescriptors also fails the child as soon as it has none left, since pion
// would only wait for its timeouts.
func limitDescriptors() {
	const limit = 1024
	check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: limit}))
	go func() {
		for range time.Tick(100 * time.Millisecond) {
			probe, err := os.Open(os.DevNull)
			if errors.Is(err, syscall.EMFILE) {
				fail("ran out of its %d descriptors", limit)
			}
			check(must(probe, err).Close())
		}
	}()
}
