package server

import (
	"context"
	"time"

	"github.com/coder/websocket"
)

// dismissalPace is the time that each socket gets to come back, if there is enough.
const dismissalPace = 20 * time.Millisecond

// Drain refuses new sockets for good, and then dismisses every room. Call Close
// after it.
func (s *Server) Drain(ctx context.Context, within time.Duration) {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.Dismiss(ctx, within, func(Scope) bool { return true })
}

// Dismiss has the chosen rooms' clients connect again, by closing their sockets
// with status 1001. A room goes as a whole, so that its members find each other
// wherever they land, and nobody is told that a peer left. Rooms go one after
// another: 50 sockets a second, or as many as it takes to be done within the
// given time. If ctx ends first, the rest stay.
func (s *Server) Dismiss(ctx context.Context, within time.Duration, chosen func(Scope) bool) {
	sizes, total := map[*room]int{}, 0
	for scope, room := range s.allRooms() {
		if size := room.size(); size > 0 && chosen(scope) {
			sizes[room] = size
			total += size
		}
	}
	pace, due := min(dismissalPace, within/time.Duration(max(total, 1))), time.Now()
	for room, size := range sizes {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(due)):
		}
		room.closeAll(websocket.StatusGoingAway, "")
		due = due.Add(time.Duration(size) * pace)
	}
}

func (r *room) size() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.sockets)
}
