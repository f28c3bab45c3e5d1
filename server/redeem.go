package server

import (
	"context"
	"net/http"
	"time"

	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/front"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

// redeem trades a ticket or a short code for a guest's cookie, and a short code
// for its invite too.
func (s *Server) redeem(w http.ResponseWriter, r *http.Request) {
	// Any page may read the answer, so that one on a wrong origin learns why.
	if preflight(w, r, true) {
		return
	}
	body, ok := readBody(w, r, wire.MaxRedeemRequestBytes)
	if !ok {
		return
	}
	request, err := wire.ParseRedeemRequest(body)
	scope := wire.Scope(r.URL.Query().Get("room"))
	key, kind, wellFormed := request.Ticket.Key(scope), "ticket", scope.Valid()
	if request.Short != "" {
		request.Short, wellFormed = invite.ParseShort(request.Short)
		key, kind = wire.ShortKey(request.Short), "short"
	}
	audit := s.config.Logger.With("from", s.caller(r), "kind", kind)
	switch {
	case err != nil || !wellFormed:
		writeJSON(w, http.StatusBadRequest, []byte(`{"error":"bad-request","message":"want a code such as 3F-K7QM-92XD, or a ticket with ?room="}`))
	case !s.originAllowed(r):
		audit.Info("redemption", "outcome", wire.CodeOriginRefused)
		refuse(w, wire.CodeOriginRefused)
	case s.config.Private == nil && request.Short == "":
		writeJSON(w, http.StatusOK, wire.EncodeRedeemReply(wire.RedeemReply{Scope: scope})) // No cookie is needed here.
	default:
		if outcome, scope := s.answerGuess(w, r, key, request); scope != "" {
			audit.Info("redemption", "outcome", outcome, "scope", scope)
		} else {
			audit.Info("redemption", "outcome", outcome)
		}
	}
}

func (s *Server) answerGuess(w http.ResponseWriter, r *http.Request, key wire.CodeKey, request wire.RedeemRequest) (outcome wire.Code, _ wire.Scope) {
	from, patience := s.caller(r), time.Duration(request.WaitSec)*time.Second
	if wait, ok := s.redemptions.allow(from, s.config.Now()); !ok {
		refuseFor(w, http.StatusTooManyRequests, wait)
		return "rate-limited", ""
	}
	if !s.reserve(from) { // A request that waits costs as much as a socket.
		refuseBusy(w)
		return "busy", ""
	}
	defer s.release(nil, from)
	if wait, ok := s.codes.begin(key, from, request.Again, s.config.Now()); !ok {
		w.Header().Set("Retry-After", front.RetryAfter(wait))
		refuse(w, wire.CodeTooManyFailures)
		return wire.CodeTooManyFailures, ""
	}
	// The http.Server's own deadlines may be shorter than the wait.
	control, deadline := http.NewResponseController(w), time.Now().Add(patience+writeTimeout)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
	reply, pass, found := s.await(r.Context(), key, patience)
	s.codes.end(key, from, found, s.config.Now())
	if !found {
		refuse(w, wire.CodeUnknownCode)
		return wire.CodeUnknownCode, ""
	}
	if pass.Guest {
		s.cookies.set(w, r, reply.Scope, pass, s.config.Now())
	}
	writeJSON(w, http.StatusOK, wire.EncodeRedeemReply(reply))
	return "granted", reply.Scope
}

// await looks for a code until a host lists it, or patience runs out.
func (s *Server) await(ctx context.Context, key wire.CodeKey, patience time.Duration) (reply wire.RedeemReply, pass reducer.Pass, found bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		rooms, listed := s.codes.find(key)
		for _, room := range rooms {
			if reply, pass, found = room.redeem(key); found {
				return reply, pass, true
			}
		}
		select {
		case <-listed:
		case <-ctx.Done():
			return reply, pass, false
		case <-s.life.Done():
			return reply, pass, false
		}
	}
}
