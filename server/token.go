package server

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/front"
)

const bodyTimeout = 10 * time.Second

// tokenIssuer serves /turn-token, with a rate limit and nonces of its own.
type tokenIssuer struct {
	front.Issuer
	requests *rateLimit

	mu     sync.Mutex
	nonces *wire.NonceTable
}

func newTokenIssuer(config Config) *tokenIssuer {
	return &tokenIssuer{
		Issuer:   front.Issuer{Secret: config.TURNSecret, URLs: config.TURNURLs},
		requests: newRateLimit(config.RateLimitPerMin),
		nonces:   wire.NewNonceTable(front.MaxTokenNonces),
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
	limitReadTime(w)
	body, _ := io.ReadAll(io.LimitReader(r.Body, wire.MaxTokenRequestBytes+1)) // One cut short is malformed.
	request, refusal := s.tokens.Read(body)
	if now := s.config.Now(); refusal.Status != 0 {
		writeAnswer(w, refusal)
	} else if wait, ok := s.tokens.requests.allow(from, now); !ok {
		refuseFor(w, http.StatusTooManyRequests, wait)
	} else {
		writeAnswer(w, s.tokens.Grant(request, s.tokens, now))
	}
}

func limitReadTime(w http.ResponseWriter) {
	// A ResponseWriter without deadlines leaves this to its http.Server.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
}

// readBody answers the request if it cannot read it.
func readBody(w http.ResponseWriter, r *http.Request, limit int64) (body []byte, ok bool) {
	limitReadTime(w)
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	} else if err != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	return body, err == nil
}

// Add implements front.Nonces.
func (t *tokenIssuer) Add(signer identity.PeerID, nonce wire.Nonce, now time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.nonces.Add(signer, nonce, now)
}

// writeAnswer sets only the headers of an answer that has no status.
func writeAnswer(w http.ResponseWriter, answer front.Answer) {
	for name, value := range answer.Header {
		w.Header().Set(name, value)
	}
	if answer.Status != 0 {
		w.WriteHeader(answer.Status)
		_, _ = io.WriteString(w, answer.Body) // Nothing can be done for a client that has gone.
	}
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // Nothing can be done for a client that has gone.
}
