package link

import (
	"sync"
	"sync/atomic"
)

// writer runs work after each wake, on a goroutine that an idle link does without.
type writer struct {
	loop    func() // kept, so that starting it allocates nothing
	wanted  atomic.Bool
	running sync.WaitGroup

	mu              sync.Mutex
	active, stopped bool
}

func (w *writer) init(work func()) {
	w.loop = func() {
		defer w.running.Done()
		for w.goesOn() {
			work()
		}
	}
}

func (w *writer) wake() {
	if w.wanted.Load() || w.wanted.Swap(true) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.active && !w.stopped {
		w.active = true
		w.running.Add(1)
		go w.loop()
	}
}

func (w *writer) goesOn() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.active = !w.stopped && w.wanted.Swap(false)
	return w.active
}

// stop lets no more work start, after which running may be waited for.
func (w *writer) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
}
