package simnet

import (
	"container/heap"
	"time"
)

// instant is a time, counted from the network's creation.
type instant = time.Duration

func (n *Network) now() instant { return time.Since(n.epoch) }

// event is an entry of the agenda. Tasks embed theirs, so that scheduling
// allocates nothing.
type event struct {
	due   instant
	order uint64 // keeps events of one instant in the order of scheduling
	task  interface{ advance(now instant) }
}

// agenda is a heap of events, the earliest first.
type agenda []*event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(*event)) }

func (a agenda) Less(i, j int) bool {
	return a[i].due < a[j].due || a[i].due == a[j].due && a[i].order < a[j].order
}

func (a *agenda) Pop() any {
	last := len(*a) - 1
	e := (*a)[last]
	(*a)[last], *a = nil, (*a)[:last]
	return e
}

func (n *Network) schedule(e *event, due instant) {
	n.scheduled++
	e.due, e.order = due, n.scheduled
	heap.Push(&n.agenda, e)
	if n.agenda[0] == e {
		n.nudge()
	}
}

// overdue reports whether an event should have run by now and has not.
func (n *Network) overdue(now instant) bool { return len(n.agenda) > 0 && n.agenda[0].due <= now }

func (n *Network) nudge() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// run fires events until Close. It takes mu itself.
func (n *Network) run() {
	defer close(n.stopped)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-n.wake:
		}
		n.mu.Lock()
		if n.closed {
			n.mu.Unlock()
			return
		}
		for now := n.now(); n.overdue(now); {
			heap.Pop(&n.agenda).(*event).task.advance(now)
		}
		if len(n.agenda) > 0 {
			timer.Reset(n.agenda[0].due - n.now())
		}
		n.mu.Unlock()
	}
}
