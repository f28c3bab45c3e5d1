package server

import (
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/internal/wire"
)

const (
	tokensPath    = "/api/tokens"
	maxIssueBytes = 1024
	maxNameBytes  = 128
	// maxTokenTTLSec is a century.
	maxTokenTTLSec = 100 * 365 * 24 * 60 * 60
)

type issueRequest struct {
	Name   string `json:"name"`
	TTLSec int64  `json:"ttlSec"`
}

// parseIssueRequest takes an empty body too. It refuses unknown keys, since a
// misspelled ttlSec must not yield a lasting token.
func parseIssueRequest(body []byte) (request issueRequest, ok bool) {
	if len(body) > 0 && json.Unmarshal(body, &request, json.RejectUnknownMembers(true)) != nil {
		return request, false
	}
	return request, len(request.Name) <= maxNameBytes && 0 <= request.TTLSec && request.TTLSec <= maxTokenTTLSec
}

func (s *Server) issuesTokens() bool { return s.config.Private != nil && s.config.Private.Login != nil }

// issueToken gives a logged-in owner a new host token.
func (s *Server) issueToken(w http.ResponseWriter, r *http.Request) {
	if !s.issuesTokens() {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	if preflight(w, r, s.originAllowed(r)) {
		return
	}
	owner, ok := s.login(w, r)
	if !ok {
		return
	}
	body, ok := readBody(w, r, maxIssueBytes)
	if !ok {
		return
	}
	request, ok := parseIssueRequest(body)
	if !ok {
		writeJSON(w, http.StatusBadRequest, []byte(`{"error":"bad-request","message":"want only a name of up to 128 bytes and a ttlSec of up to a century"}`))
		return
	}
	secret, token := NewToken()
	token.Owner, token.Name, token.Created = owner, request.Name, s.config.Now().UTC()
	if request.TTLSec > 0 {
		token.Expires = token.Created.Add(time.Duration(request.TTLSec) * time.Second)
	}
	ctx, cancel := context.WithTimeout(r.Context(), storeTimeout)
	defer cancel()
	if err := s.config.Private.Tokens.Add(ctx, token); err != nil {
		s.config.Logger.Warn("token store is unavailable", "error", err)
		refuse(w, wire.CodeStoreUnavailable)
		return
	}
	s.config.Logger.Info("token issued", "id", token.ID.String(), "owner", owner, "from", s.caller(r))
	reply, _ := json.Marshal(struct { // These fields always have an encoding.
		Token   string    `json:"token"`
		ID      TokenID   `json:"id"`
		Expires time.Time `json:"expires,omitzero"`
	}{secret, token.ID, token.Expires})
	writeJSON(w, http.StatusCreated, reply)
}

// login checks the origin too, since the application's login may be a cookie.
// If it refuses, it has answered.
func (s *Server) login(w http.ResponseWriter, r *http.Request) (owner string, ok bool) {
	from, now := s.caller(r), s.config.Now()
	if wait, spent := s.refusals.spent(from, now); spent {
		refuseFor(w, http.StatusTooManyRequests, wait)
		return "", false
	}
	cause := wire.CodeOriginRefused
	if s.originAllowed(r) {
		if owner, ok = s.config.Private.Login(r); ok {
			return owner, true
		}
		cause = wire.CodeOwnerRequired
	}
	s.refusals.allow(from, now)
	s.config.Logger.Info("token not issued", "from", from, "cause", cause)
	refuse(w, cause)
	return "", false
}
