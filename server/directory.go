package server

import (
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/roomlink/roomlink/internal/wire"
)

const failuresPerMinute = 5

// directory finds the rooms that list a code, and counts the guesses that find
// none. Its lock may be taken while a room's is held, but not the other way round.
type directory struct {
	mu       sync.Mutex
	rooms    map[wire.CodeKey][]*room // The first to list a code comes first.
	awaited  map[wire.CodeKey]*vigil
	failures *rateLimit
	missed   *simplelru.LRU[guess, time.Time] // When each was counted as a failure.
}

type guess struct {
	key  wire.CodeKey
	from caller
}

// vigil is the requests that await one code.
type vigil struct {
	listed  chan struct{} // Closed and replaced when a room lists the code.
	waiting map[caller]int
	charged map[caller]time.Time // The zero time if an earlier wait has paid.
}

func newDirectory() *directory {
	missed, _ := simplelru.NewLRU[guess, time.Time](maxAddresses, nil) // It fails only for a size below one.
	return &directory{rooms: map[wire.CodeKey][]*room{}, awaited: map[wire.CodeKey]*vigil{}, failures: newRateLimit(failuresPerMinute), missed: missed}
}

// relist replaces a room's keys. Those that stay keep their rank.
func (d *directory) relist(r *room, keys []wire.CodeKey) {
	listed := make(map[wire.CodeKey]bool, len(keys))
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, key := range keys {
		if !listed[key] && !r.listed[key] {
			d.rooms[key] = append(d.rooms[key], r)
		}
		listed[key] = true
		if v := d.awaited[key]; v != nil {
			close(v.listed)
			v.listed = make(chan struct{})
		}
	}
	for key := range r.listed {
		if listed[key] {
			continue
		}
		if d.rooms[key] = slices.DeleteFunc(d.rooms[key], func(other *room) bool { return other == r }); len(d.rooms[key]) == 0 {
			delete(d.rooms, key)
		}
	}
	r.listed = listed
}

// begin admits a guess, or says how long its caller must wait. A guess counts
// as a failure until it succeeds, or parallel ones would pass the limit. While a
// caller awaits a code, asking for the same one is no new guess: players behind
// one address may all be waiting for their host. Nor, for a minute, is asking again.
func (d *directory) begin(key wire.CodeKey, from caller, again bool, now time.Time) (wait time.Duration, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	v := d.awaited[key]
	if v == nil {
		v = &vigil{listed: make(chan struct{}), waiting: map[caller]int{}, charged: map[caller]time.Time{}}
	}
	switch at, missed := d.missed.Peek(guess{key, from}); {
	case v.waiting[from] > 0:
	case again && missed && now.Sub(at) < time.Minute:
		v.charged[from] = time.Time{}
	default:
		if wait, spent := d.failures.spent(from, now); spent {
			return wait, false
		}
		if len(d.rooms[key]) == 0 {
			d.failures.allow(from, now)
			v.charged[from] = now
		}
	}
	v.waiting[from]++
	d.awaited[key] = v
	return 0, true
}

// find returns the rooms that list a code now, and a channel that closes when
// there may be another. It is called between begin and end.
func (d *directory) find(key wire.CodeKey) ([]*room, <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.rooms[key]), d.awaited[key].listed
}

// end settles a guess that begin admitted.
func (d *directory) end(key wire.CodeKey, from caller, found bool, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	v := d.awaited[key]
	switch at, charged := v.charged[from]; {
	case found && charged:
		d.failures.refund(from, at)
		delete(v.charged, from)
	case !found && !charged:
		d.failures.allow(from, now) // The code is listed, but has expired.
		v.charged[from] = now
	}
	if at := v.charged[from]; !at.IsZero() {
		d.missed.Add(guess{key, from}, at)
	}
	if v.waiting[from]--; v.waiting[from] == 0 {
		delete(v.waiting, from)
		delete(v.charged, from)
	}
	if len(v.waiting) == 0 {
		delete(d.awaited, key)
	}
}
