package simnet

import (
	"sync"
	"time"
)

// waiter lets calls on a socket wait for a change or a deadline. Its lock is
// the network's.
type waiter struct {
	changed  sync.Cond
	deadline time.Time
}

func (w *waiter) expired() bool { return !w.deadline.IsZero() && time.Until(w.deadline) <= 0 }

// wait returns after a change or at the deadline. Callers look again at both.
func (w *waiter) wait() {
	if !w.deadline.IsZero() {
		defer time.AfterFunc(time.Until(w.deadline), w.interrupt).Stop()
	}
	w.changed.Wait()
}

// interrupt wakes all who wait. It takes the lock itself.
func (w *waiter) interrupt() {
	w.changed.L.Lock()
	defer w.changed.L.Unlock()
	w.changed.Broadcast()
}

// setDeadline takes the lock itself.
func (w *waiter) setDeadline(deadline time.Time) error {
	w.changed.L.Lock()
	defer w.changed.L.Unlock()
	w.deadline = deadline
	w.changed.Broadcast()
	return nil
}
