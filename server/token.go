package server

import (
	"errors"
	"io"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/turnauth"
)

const (
	tokenTTL         = 300 * time.Second
	tokenBodyTimeout = 10 * time.Second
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

func (t *tokenIssuer) serve(w http.ResponseWriter, r *http.Request, from netip.Prefix) {
	// Refusals carry these too, or a page could not tell 404 from a network failure.
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", "*")
	header.Set("Access-Control-Expose-Headers", "Date, Retry-After")
	header.Set("Cache-Control", "no-store")
	switch {
	case r.Method == http.MethodOptions:
		header.Set("Access-Control-Allow-Methods", http.MethodPost)
		header.Set("Access-Control-Allow-Headers", "Content-Type")
		header.Set("Access-Control-Max-Age", "86400")
		w.WriteHeader(http.StatusNoContent)
	case r.Method != http.MethodPost || t.secret == "" || len(t.urls) == 0:
		w.WriteHeader(http.StatusNotFound)
	default:
		if request, status := readTokenRequest(w, r); status != http.StatusOK {
			w.WriteHeader(status)
		} else {
			t.answer(w, request, from)
		}
	}
}

func readTokenRequest(w http.ResponseWriter, r *http.Request) (wire.TokenRequest, int) {
	// A ResponseWriter without deadlines leaves this to its http.Server.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(tokenBodyTimeout))
	body, readErr := io.ReadAll(http.MaxBytesReader(w, r.Body, wire.MaxTokenRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](readErr); tooLarge {
		return wire.TokenRequest{}, http.StatusRequestEntityTooLarge
	}
	request, err := wire.ParseTokenRequest(body)
	if readErr != nil || err != nil {
		return wire.TokenRequest{}, http.StatusBadRequest
	}
	return request, http.StatusOK
}

func (t *tokenIssuer) answer(w http.ResponseWriter, request wire.TokenRequest, from netip.Prefix) {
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
