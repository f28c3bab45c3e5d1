package server

import (
	"net/http"

	"github.com/roomlink/roomlink/internal/wire"
)

// rehearse answers a POST to the WebSocket's URL with the status and Date that
// an upgrade would get now, or 204 in place of 101. A page can read neither from
// a WebSocket. It takes no place and uses up no connection of the rate limit.
func (s *Server) rehearse(w http.ResponseWriter, r *http.Request) {
	// Any page may read the answer, so that one on a wrong origin learns why.
	if preflight(w, r, true) {
		return
	}
	_, from, ok := s.authorize(w, r, wire.Scope(r.URL.Query().Get("room")), s.rehearsals)
	if !ok {
		return
	}
	ownWait, allowed := s.rehearsals.allow(from, s.config.Now()) // Each may cost a look-up.
	if wait, spent := s.connects.spent(from, s.config.Now()); spent {
		refuseFor(w, http.StatusTooManyRequests, wait)
	} else if !allowed {
		refuseFor(w, http.StatusTooManyRequests, ownWait)
	} else if !s.reserve(from) {
		refuseBusy(w)
	} else {
		s.release(nil, from)
		w.WriteHeader(http.StatusNoContent)
	}
}
