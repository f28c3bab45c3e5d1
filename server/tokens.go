package server

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"strings"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

const storeTimeout = 5 * time.Second

// TokenStore keeps a private server's tokens. It never sees a token, only its
// hash. Its methods are called concurrently, and must return once ctx ends.
type TokenStore interface {
	// Lookup returns the zero Token if there is none with this id. An error means
	// that the store is unavailable, which cuts off nobody who is connected.
	Lookup(ctx context.Context, id TokenID) (Token, error)
	// Add stores a new token durably.
	Add(ctx context.Context, token Token) error
}

// TokenID is the SHA-256 of a token. It prints as its first 12 hex digits, and
// marshals as all 64.
type TokenID = wire.TokenID

// TokenState says whether a token may be used.
type TokenState string

// The states of a Token.
const (
	TokenActive    TokenState = "active"
	TokenSuspended TokenState = "suspended"
	TokenRevoked   TokenState = "revoked"
)

// Token is what is stored about a host token.
type Token struct {
	ID    TokenID    `json:"id"`
	State TokenState `json:"state"`
	// Owner asked for the token, and gave it the Name.
	Owner   string    `json:"owner,omitzero"`
	Name    string    `json:"name,omitzero"`
	Created time.Time `json:"created,omitzero"`
	// Expires is zero for a lasting token.
	Expires time.Time `json:"expires,omitzero"`
}

// NewToken returns a secret for a host, and the active Token to store for it.
func NewToken() (secret string, token Token) {
	secret = "rlt_" + strings.ToLower(rand.Text()+rand.Text())
	return secret, Token{ID: wire.HashToken(secret), State: TokenActive}
}

// verdict asks the store about a token. It is empty for a valid one.
func (s *Server) verdict(ctx context.Context, id TokenID) wire.Code {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	token, err := s.config.Private.Tokens.Lookup(ctx, id)
	switch {
	case err != nil:
		if !errors.Is(err, context.Canceled) {
			s.config.Logger.Warn("token store is unavailable", "error", err)
		}
		return wire.CodeStoreUnavailable
	case subtle.ConstantTimeCompare(token.ID[:], id[:]) != 1:
	case token.State == TokenRevoked:
		return wire.CodeTokenRevoked
	case !token.Expires.IsZero() && !s.config.Now().Before(token.Expires):
	case token.State == TokenSuspended:
		return wire.CodeTokenSuspended
	case token.State == TokenActive:
		return ""
	}
	return wire.CodeTokenInvalid
}

// RecheckTokens says that the token store has changed, so that a suspended or
// revoked token is cut off now rather than within a minute. It does not wait
// for the store.
func (s *Server) RecheckTokens() {
	for _, room := range s.allRooms() {
		room.step(reducer.Input{Kind: reducer.TokensChanged})
	}
}
