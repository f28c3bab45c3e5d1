package server

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	minCookieSecretBytes = 32
	storeTimeout         = 5 * time.Second
)

// Private makes a server admit only holders of a token, and their guests.
type Private struct {
	// Tokens is required.
	Tokens TokenStore
	// CookieSecret signs guests' cookies, and has at least 32 random bytes. Keep
	// it across restarts, and give the same to every backend.
	CookieSecret []byte
	// Login says which owner has sent a request to POST /api/tokens. Nil turns
	// that endpoint off.
	Login func(*http.Request) (owner string, ok bool)
	// Origins are the pages that may use cookies here, as https://game.example,
	// beside those on the server's own host.
	Origins []string
	// Managed has a host close its room unless the server keeps proving that the
	// host's token is valid. Otherwise a dead token ends only the signaling.
	Managed bool
}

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

// resolve checks p, and returns a copy with its origins as browsers spell them.
func (p Private) resolve() (*Private, error) {
	if p.Tokens == nil || len(p.CookieSecret) < minCookieSecretBytes {
		return nil, errors.New("server: Private needs Tokens, and a CookieSecret of at least 32 bytes")
	}
	origins := make([]string, len(p.Origins))
	for i, text := range p.Origins {
		var err error
		if origins[i], err = ParseOrigin(text); err != nil {
			return nil, fmt.Errorf("server: Private.Origins: %w", err)
		}
	}
	p.Origins = origins
	return &p, nil
}

// ParseOrigin returns an entry of Private.Origins as a browser would send it.
func ParseOrigin(text string) (string, error) {
	parsed, err := url.Parse(strings.TrimSuffix(strings.ToLower(paste.Trim(text)), "/"))
	if err == nil && parsed.Hostname() != "" && !strings.Contains(parsed.Host, "*") && parsed.String() == parsed.Scheme+"://"+parsed.Host {
		if port, ok := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]; ok {
			return strings.TrimSuffix(parsed.String(), port), nil
		}
	}
	return "", fmt.Errorf("%q is no origin: write one such as https://game.example, without a path or a wildcard", text)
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
