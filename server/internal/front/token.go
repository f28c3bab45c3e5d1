package front

import (
	"errors"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/turnauth"
)

const (
	tokenTTL = 300 * time.Second
	// MaxTokenNonces takes over a thousand addresses to fill, at the default rate limit.
	MaxTokenNonces = 1 << 17
)

// Issuer is the TURN token endpoint. A request passes Read, then its address's
// rate limit, then Grant.
type Issuer struct {
	Secret string
	URLs   []string
}

// Nonces remembers nonces, as a wire.NonceTable does.
type Nonces interface {
	Add(signer identity.PeerID, nonce wire.Nonce, now time.Time) error
}

// Read decodes a body, of which one byte past wire.MaxTokenRequestBytes is enough.
func (i Issuer) Read(body []byte) (request wire.TokenRequest, refusal Answer) {
	if i.Secret == "" || len(i.URLs) == 0 {
		return request, Answer{Status: StatusNotFound}
	}
	if len(body) > wire.MaxTokenRequestBytes {
		return request, Answer{Status: StatusTooLarge}
	}
	request, err := wire.ParseTokenRequest(body)
	if err != nil {
		refusal.Status = StatusBadRequest
	}
	return request, refusal
}

// Grant answers a request, and uses up its nonce if the proof holds.
func (i Issuer) Grant(request wire.TokenRequest, nonces Nonces, now time.Time) Answer {
	if request.Proof.Verify(request.PeerID, wire.TURNRoom, now) != nil {
		return jsonAnswer(StatusForbidden, `{"error":"invalid-proof"}`)
	}
	switch err := nonces.Add(request.PeerID, request.Proof.Nonce, now); {
	case errors.Is(err, wire.ErrReplayed):
		return jsonAnswer(StatusConflict, `{"error":"nonce-replayed"}`)
	case err != nil:
		return Later(StatusUnavailable, BusyRetry)
	}
	return jsonAnswer(StatusOK, string(wire.EncodeTokenReply(i.Issue(request.PeerID, now))))
}

// Issue returns the credentials that coturn's use-auth-secret accepts.
func (i Issuer) Issue(peer identity.PeerID, now time.Time) wire.TokenReply {
	username := turnauth.Username(string(peer), now.Add(tokenTTL))
	return wire.TokenReply{
		URLs:       i.URLs,
		Username:   username,
		Credential: turnauth.Credential(i.Secret, username),
		TTLSec:     int(tokenTTL / time.Second),
	}
}

func jsonAnswer(status int, body string) Answer {
	return Answer{Status: status, Header: map[string]string{"Content-Type": "application/json"}, Body: body}
}
