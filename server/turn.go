package server

import (
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/front"
)

// turnIssuer serves /turn-token, with a rate limit and nonces of its own.
type turnIssuer struct {
	front.Issuer
	requests *rateLimit

	mu     sync.Mutex
	nonces *wire.NonceTable
}

func newTURNIssuer(config Config) *turnIssuer {
	return &turnIssuer{
		Issuer:   front.Issuer{Secret: config.TURNSecret, URLs: config.TURNURLs},
		requests: newRateLimit(config.RateLimitPerMin),
		nonces:   wire.NewNonceTable(front.MaxTokenNonces),
	}
}

func (s *Server) serveTURN(w http.ResponseWriter, r *http.Request) {
	if preflight(w, r, s.config.Private != nil && s.originAllowed(r)) {
		return
	}
	_, from, ok := s.authorize(w, r, "", s.turn.requests)
	if !ok {
		return
	}
	limitReadTime(w)
	body, _ := io.ReadAll(io.LimitReader(r.Body, wire.MaxTokenRequestBytes+1)) // One cut short is malformed.
	request, refusal := s.turn.Read(body)
	if now := s.config.Now(); refusal.Status != 0 {
		writeAnswer(w, refusal)
	} else if wait, ok := s.turn.requests.allow(from, now); !ok {
		refuseFor(w, http.StatusTooManyRequests, wait)
	} else {
		writeAnswer(w, s.turn.Grant(request, s.turn, now))
	}
}

// Add implements front.Nonces.
func (t *turnIssuer) Add(signer identity.PeerID, nonce wire.Nonce, now time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.nonces.Add(signer, nonce, now)
}
