package server

import (
	"cmp"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

// Scope names a room, as "room:<room id>", or a match, as "match:<64 hex digits>".
type Scope = wire.Scope

// Stats holds a server's counts. No key or value comes from a client.
type Stats struct {
	// Sockets are open now. Rooms includes emptied ones, which stay a minute.
	Sockets, Rooms int
	// The rest count from the server's start.
	Signals uint64
	// Turnaways are the connections that ConnState closed.
	Turnaways uint64
	// Responses counts by HTTP status, so 101 is the upgrades.
	Responses map[int]uint64
	// Closes counts the sockets that the server closed, by reason.
	Closes map[string]uint64
}

// Stats returns the counts as they are now.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{
		Sockets: len(s.sockets), Rooms: len(s.rooms),
		Signals: s.counts.signals.Load(), Turnaways: s.counts.turnaways.Load(),
		Responses: s.counts.responses.read(), Closes: s.counts.closes.read(),
	}
}

// RoomInfo describes a room that has members.
type RoomInfo struct {
	Scope Scope `json:"scope"`
	// Members are in the roster's order.
	Members []Member `json:"members"`
}

// Member is a registered peer.
type Member struct {
	Peer identity.PeerID `json:"peer"`
	// Address is one IPv4 address or an IPv6 /64.
	Address netip.Prefix `json:"address"`
}

// Rooms lists the rooms that have members, by scope.
func (s *Server) Rooms() (list []RoomInfo) {
	for scope, room := range s.allRooms() {
		if members := room.members(); len(members) > 0 {
			list = append(list, RoomInfo{scope, members})
		}
	}
	slices.SortFunc(list, func(a, b RoomInfo) int { return cmp.Compare(a.Scope, b.Scope) })
	return list
}

func (s *Server) allRooms() map[Scope]*room {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.rooms)
}

func (r *room) members() (members []Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state == nil {
		return nil
	}
	for _, member := range r.state.Members() {
		members = append(members, Member{member.Peer, r.sockets[member.Conn].address})
	}
	return members
}

type counts struct {
	signals, turnaways atomic.Uint64
	responses          tally[int]
	closes             tally[string]
}

// tally counts by a key of the server's own, of which there are few.
type tally[K comparable] struct {
	mu sync.Mutex
	by map[K]uint64
}

func (t *tally[K]) add(key K) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.by == nil {
		t.by = map[K]uint64{}
	}
	t.by[key]++
}

func (t *tally[K]) read() map[K]uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.by)
}

// unnamedCloses names the statuses that are sent without a reason.
var unnamedCloses = map[websocket.StatusCode]string{
	websocket.StatusGoingAway:               "going-away",
	websocket.StatusTryAgainLater:           "busy",
	websocket.StatusMessageTooBig:           "too-large",
	websocket.StatusInvalidFramePayloadData: "not-utf8",
}

// countedResponse counts a response's status.
type countedResponse struct {
	http.ResponseWriter
	statuses *tally[int]
}

func (c countedResponse) WriteHeader(status int) {
	c.statuses.add(status)
	c.ResponseWriter.WriteHeader(status)
}

// Unwrap is for http.ResponseController.
func (c countedResponse) Unwrap() http.ResponseWriter { return c.ResponseWriter }
