// Package roomtable remembers which rooms are announced, by whom, and who is
// present in them. It does no I/O and reads no clock.
//
// Anyone can announce any room id, so the table is keyed by room and host: a
// stranger's claim sits beside the real host's and never replaces it.
package roomtable

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	// MaxClaims bounds the table, apart from watched rooms. The rooms that were
	// heard of longest ago make way.
	MaxClaims = 8192
	// MaxHosts bounds the claims on one room.
	MaxHosts = 16
	// MaxRawBytes is the largest message that is kept as bytes. An ordinary
	// announcement has under 700.
	MaxRawBytes = 2048
)

// Entry is one host's announcement.
type Entry struct {
	wire.RoomAnnounce
	// Raw is the signed message, or nil if that is too large to keep.
	Raw []byte
	// Signed tells a repeat from the announcement before it.
	Signed int64
}

// Table is not safe for concurrent use. It takes verified messages only.
type Table struct {
	self    identity.PeerID
	watched map[wire.RoomID]*room
	others  *simplelru.LRU[wire.RoomID, *room]
	claims  int // In others.
}

// room holds its claims in the order in which they were last heard.
type room struct{ claims []*claim }

// claim outlives its close, so that an older announcement cannot reopen it.
type claim struct {
	Entry
	lease
	closed  bool
	present []presence
}

type presence struct {
	lease
	peer identity.PeerID
}

// lease holds Unix milliseconds: by the signer's clock, and by ours.
type lease struct{ signed, expires int64 }

func newLease(signed, from, ttl int64) lease {
	return lease{signed, from + min(ttl, wire.MaxGossipTTL.Milliseconds())}
}

func (l lease) over(now time.Time) bool { return now.UnixMilli() > l.expires }

// New returns an empty table, in which other hosts never crowd out self.
func New(self identity.PeerID) *Table {
	others, _ := simplelru.NewLRU[wire.RoomID, *room](math.MaxInt, nil) // Only a size below 1 fails.
	return &Table{self: self, watched: map[wire.RoomID]*room{}, others: others}
}

// Watch shields a room from eviction and starts to track who is present in it.
func (t *Table) Watch(id wire.RoomID) {
	r := t.room(id)
	if t.others.Remove(id) {
		t.claims -= len(r.claims)
	}
	t.watched[id] = r
}

// Unwatch undoes Watch.
func (t *Table) Unwatch(id wire.RoomID) {
	r, ok := t.watched[id]
	if !ok {
		return
	}
	delete(t.watched, id)
	for _, c := range r.claims {
		c.present = nil
	}
	t.touch(id, r, len(r.claims))
}

// Apply takes in a message that has just been published, and reports whether
// it counted.
func (t *Table) Apply(message wire.Gossip, raw []byte, now time.Time) bool {
	signer, signed := message.Signer, message.Timestamp
	switch p := message.Payload.(type) {
	case wire.RoomAnnounce:
		return p.Host == signer && t.put(newClaim(p, raw, newLease(signed, now.UnixMilli(), p.TTL)), now)
	case wire.RoomClose:
		closed := newClaim(wire.RoomAnnounce{Room: p.Room, Host: signer}, nil, newLease(signed, now.UnixMilli(), math.MaxInt64))
		closed.closed = true
		return t.put(closed, now)
	case wire.RoomPresence:
		c := t.attended(p.Room, p.Host, now)
		return c != nil && p.Peer == signer && signer != p.Host && c.attend(presence{newLease(signed, now.UnixMilli(), p.TTL), signer})
	case wire.RoomPresenceLeft:
		c := t.attended(p.Room, p.Host, now)
		return c != nil && p.Peer == signer && c.depart(signer, signed)
	}
	return false
}

// Lacks reports whether message, which another node has held for a while, is
// an announcement that is within its lease and newer than what the table knows.
// The message need not be verified yet.
func (t *Table) Lacks(message wire.Gossip, now time.Time) bool {
	p, ok := message.Payload.(wire.RoomAnnounce)
	if !ok || p.Host != message.Signer || heldLease(message.Timestamp, p.TTL, now).over(now) ||
		message.Timestamp > now.Add(wire.Freshness).UnixMilli() {
		return false
	}
	known := t.room(p.Room).by(p.Host)
	return known == nil || known.signed < message.Timestamp
}

// Restore takes in a held announcement if the table Lacks it.
func (t *Table) Restore(message wire.Gossip, raw []byte, now time.Time) bool {
	p, _ := message.Payload.(wire.RoomAnnounce)
	return t.Lacks(message, now) && t.put(newClaim(p, raw, heldLease(message.Timestamp, p.TTL, now)), now)
}

// heldLease runs from the signing, so that passing a message on never renews it.
func heldLease(signed, ttl int64, now time.Time) lease {
	return newLease(signed, min(signed, now.UnixMilli()), ttl)
}

func newClaim(p wire.RoomAnnounce, raw []byte, l lease) *claim {
	if len(raw) > MaxRawBytes {
		raw = nil
	}
	if len(p.Endpoint) > MaxRawBytes {
		p.Endpoint = ""
	}
	return &claim{Entry: Entry{p, raw, l.signed}, lease: l}
}

func (t *Table) put(c *claim, now time.Time) bool {
	r := t.room(c.Room)
	before := len(r.claims)
	old := r.by(c.Host)
	switch {
	case old != nil && old.signed > c.signed:
		return false
	case old != nil && old.open(now) && !c.closed:
		c.present = old.present
	case old == nil && before == MaxHosts:
		old = r.claims[slices.IndexFunc(r.claims, func(c *claim) bool { return c.Host != t.self })]
	}
	r.claims = append(slices.DeleteFunc(r.claims, func(c *claim) bool { return c == old }), c)
	if t.watched[c.Room] == nil {
		t.touch(c.Room, r, len(r.claims)-before)
	}
	return true
}

// touch makes r the most recent of the unwatched rooms.
func (t *Table) touch(id wire.RoomID, r *room, added int) {
	if len(r.claims) == 0 {
		return
	}
	t.others.Add(id, r)
	for t.claims += added; t.claims > MaxClaims; {
		_, oldest, _ := t.others.RemoveOldest()
		t.claims -= len(oldest.claims)
	}
}

// room returns an empty room, which is in no table yet, for an unknown id.
func (t *Table) room(id wire.RoomID) *room {
	if r, ok := t.watched[id]; ok {
		return r
	}
	if r, ok := t.others.Peek(id); ok {
		return r
	}
	return &room{}
}

// attended returns host's open claim on a watched room, or nil.
func (t *Table) attended(id wire.RoomID, host identity.PeerID, now time.Time) *claim {
	if r, ok := t.watched[id]; ok {
		if c := r.by(host); c != nil && c.open(now) {
			return c
		}
	}
	return nil
}

// Room returns the open claims on one room.
func (t *Table) Room(id wire.RoomID, now time.Time) iter.Seq[Entry] {
	return func(yield func(Entry) bool) { t.room(id).each(now, yield) }
}

// All returns the open claims on every room.
func (t *Table) All(now time.Time) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, r := range t.watched {
			if !r.each(now, yield) {
				return
			}
		}
		for _, r := range t.others.Values() {
			if !r.each(now, yield) {
				return
			}
		}
	}
}

// Peers returns host and those present with it, in order of arrival. It returns
// nil unless the room is watched and host announces it.
func (t *Table) Peers(id wire.RoomID, host identity.PeerID, now time.Time) []identity.PeerID {
	c := t.attended(id, host, now)
	if c == nil {
		return nil
	}
	peers := []identity.PeerID{host}
	for _, p := range c.present {
		if !p.over(now) {
			peers = append(peers, p.peer)
		}
	}
	return peers
}

// Sweep frees what has expired. Reads skip it with or without a sweep.
func (t *Table) Sweep(now time.Time) {
	for _, r := range t.watched {
		r.sweep(now)
	}
	for _, id := range t.others.Keys() {
		r := t.room(id)
		t.claims -= r.sweep(now)
		if len(r.claims) == 0 {
			t.others.Remove(id)
		}
	}
}

func (r *room) by(host identity.PeerID) *claim {
	for _, c := range r.claims {
		if c.Host == host {
			return c
		}
	}
	return nil
}

func (r *room) each(now time.Time, yield func(Entry) bool) bool {
	for _, c := range r.claims {
		if c.open(now) && !yield(c.Entry) {
			return false
		}
	}
	return true
}

func (r *room) sweep(now time.Time) (removed int) {
	before := len(r.claims)
	r.claims = slices.DeleteFunc(r.claims, func(c *claim) bool { return c.over(now) })
	for _, c := range r.claims {
		c.present = slices.DeleteFunc(c.present, func(p presence) bool { return p.over(now) })
	}
	return before - len(r.claims)
}

func (c *claim) open(now time.Time) bool { return !c.closed && !c.over(now) }

func (c *claim) attend(p presence) bool {
	i := slices.IndexFunc(c.present, func(known presence) bool { return known.peer == p.peer })
	switch {
	case i >= 0 && c.present[i].signed <= p.signed:
		c.present[i] = p
	case i < 0 && len(c.present) < wire.MaxPresences:
		c.present = append(c.present, p)
	default:
		return false
	}
	return true
}

func (c *claim) depart(peer identity.PeerID, signed int64) bool {
	before := len(c.present)
	c.present = slices.DeleteFunc(c.present, func(p presence) bool { return p.peer == peer && p.signed <= signed })
	return len(c.present) < before
}
