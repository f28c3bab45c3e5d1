package durable

import (
	"math"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Rooms are weighed in nonces, of about 300 bytes each. The budget holds one
// flooded room, or thousands of ordinary ones. The latest room stays at any weight.
const (
	cacheBudget  = 70_000
	roomWeight   = 16
	socketWeight = 4
)

// roomCache spares a room its reload for each event. An object is evicted
// without notice, so the rooms least recently used make way.
type roomCache struct {
	rooms  *simplelru.LRU[string, *room]
	weight int
}

func newRoomCache() *roomCache {
	c := &roomCache{}
	// It fails only for a size below one.
	c.rooms, _ = simplelru.NewLRU(math.MaxInt32, func(_ string, r *room) { c.weight -= r.weight })
	return c
}

// take removes a room, so that one whose step fails is not used again.
func (c *roomCache) take(instance string) *room {
	r, _ := c.rooms.Peek(instance)
	c.rooms.Remove(instance)
	return r
}

func (c *roomCache) put(instance string, r *room, now time.Time) {
	r.weight = roomWeight + socketWeight*len(r.open) + r.journal.nonces(now)
	c.weight += r.weight
	c.rooms.Add(instance, r)
	for c.weight > cacheBudget && c.rooms.Len() > 1 {
		c.rooms.RemoveOldest()
	}
}
