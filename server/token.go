package server

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/turnauth"
)

const (
	tokenTTL    = 300 * time.Second
	bodyTimeout = 10 * time.Second
	// At the default rate limit, filling this takes over a thousand addresses.
	maxTokenNonces = 1 << 17
)

// tokenIssuer serves /turn-token, with a rate limit and nonces of its own.
type tokenIssuer struct {
	secret   string
	urls     []string
	now      func() time.Time
	requests *rateLimit

	mu     sync.Mutex
	nonces *wire.NonceTable
}

func newTokenIssuer(config Config) *tokenIssuer {
	return &tokenIssuer{
		secret:   config.TURNSecret,
		urls:     config.TURNURLs,
		now:      config.Now,
		requests: newRateLimit(config.RateLimitPerMin),
		nonces:   wire.NewNonceTable(maxTokenNonces),
	}
}

func (s *Server) serveTURN(w http.ResponseWriter, r *http.Request) {
	if preflight(w, r, s.config.Private != nil && s.originAllowed(r)) {
		return
	}
	_, from, ok := s.authorize(w, r, "", s.tokens.requests)
	if !ok {
		return
	}
	if s.tokens.secret == "" || len(s.tokens.urls) == 0 {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	body, ok := readBody(w, r, wire.MaxTokenRequestBytes)
	if !ok {
		return
	}
	if request, err := wire.ParseTokenRequest(body); err != nil {
		w.WriteHeader(http.StatusBadRequest)
	} else {
		s.tokens.answer(w, request, from)
	}
}

// readBody answers the request if it cannot read it.
func readBody(w http.ResponseWriter, r *http.Request, limit int64) (body []byte, ok bool) {
	// A ResponseWriter without deadlines leaves this to its http.Server.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	} else if err != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	return body, err == nil
}

func (t *tokenIssuer) answer(w http.ResponseWriter, request wire.TokenRequest, from caller) {
	now := t.now()
	if wait, ok := t.requests.allow(from, now); !ok {
		refuseFor(w, http.StatusTooManyRequests, wait)
		return
	}
	if request.Proof.Verify(request.PeerID, wire.TURNRoom, now) != nil {
		writeJSON(w, http.StatusForbidden, []byte(`{"error":"invalid-proof"}`))
		return
	}
	t.mu.Lock()
	err := t.nonces.Add(request.PeerID, request.Proof.Nonce, now)
	t.mu.Unlock()
	switch {
	case errors.Is(err, wire.ErrReplayed):
		writeJSON(w, http.StatusConflict, []byte(`{"error":"nonce-replayed"}`))
	case err != nil:
		refuseFor(w, http.StatusServiceUnavailable, busyRetry)
	default:
		writeJSON(w, http.StatusOK, wire.EncodeTokenReply(t.issue(request.PeerID, now)))
	}
}

// issue returns the credentials that coturn's use-auth-secret accepts.
func (t *tokenIssuer) issue(peer identity.PeerID, now time.Time) wire.TokenReply {
	username := turnauth.Username(string(peer), now.Add(tokenTTL))
	return wire.TokenReply{
		URLs:       t.urls,
		Username:   username,
		Credential: turnauth.Credential(t.secret, username),
		TTLSec:     int(tokenTTL / time.Second),
	}
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // Nothing can be done for a client that has gone.
}
