package server

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/internal/setting"
	"github.com/roomlink/roomlink/internal/wire"
)

// Bans is what a server refuses to serve.
type Bans struct {
	// Addresses are ranges. An IPv6 range counts as at least its /64.
	Addresses []netip.Prefix
	// Rooms are closed, and cannot be opened again.
	Rooms []Scope
}

// banTable is Bans, arranged for look-ups. It is never changed.
type banTable struct {
	ranges  map[netip.Prefix]bool
	lengths []int // of the ranges, each once
	rooms   map[Scope]bool
}

// SetBans replaces the bans. It closes the sockets that they cover with status
// 1008, and later requests get 403. Players who are linked directly stay linked.
func (s *Server) SetBans(bans Bans) {
	table := &banTable{ranges: map[netip.Prefix]bool{}, rooms: map[Scope]bool{}}
	for _, given := range bans.Addresses {
		if banned := setting.BannedRange(given); banned.IsValid() {
			table.ranges[banned] = true
			table.lengths = append(table.lengths, banned.Bits())
		}
	}
	slices.Sort(table.lengths)
	table.lengths = slices.Compact(table.lengths)
	for _, scope := range bans.Rooms {
		table.rooms[scope] = true
	}
	s.bans.Store(table)
	for scope, room := range s.allRooms() {
		room.enforce(table, scope)
	}
}

// Banned reports whether a ban covers addr. It suits relay.Server.Ban.
func (s *Server) Banned(addr netip.Addr) bool { return s.bans.Load().covers(addr.Unmap()) }

func (t *banTable) covers(addr netip.Addr) bool {
	return slices.ContainsFunc(t.lengths, func(bits int) bool {
		around, err := addr.Prefix(bits)
		return err == nil && t.ranges[around]
	})
}

// verdict is empty unless a ban keeps this address out of this scope.
func (t *banTable) verdict(address netip.Prefix, scope Scope) wire.Code {
	switch {
	case t.covers(address.Addr()):
		return wire.CodeBanned
	case t.rooms[scope]:
		return wire.CodeRoomClosed
	}
	return ""
}

// refuseBanned reports whether it has answered the request.
func (s *Server) refuseBanned(w http.ResponseWriter, r *http.Request) bool {
	cause := s.bans.Load().verdict(s.caller(r).address, Scope(r.URL.Query().Get("room")))
	if cause == "" {
		return false
	}
	if r.Method == http.MethodGet || !preflight(w, r, true) { // Any page may learn why.
		refuse(w, cause)
	}
	return true
}

// enforce closes the sockets that bans cover. The other members hear that those have left.
func (r *room) enforce(bans *banTable, scope Scope) {
	if bans.rooms[scope] {
		r.closeAll(websocket.StatusPolicyViolation, wire.CodeRoomClosed)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, socket := range r.sockets {
		if bans.covers(socket.address.Addr()) {
			socket.close(websocket.StatusPolicyViolation, string(wire.CodeBanned))
			r.drop(id)
		}
	}
}
