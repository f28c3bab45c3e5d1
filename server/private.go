package server

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/roomlink/roomlink/internal/setting"
)

const minCookieSecretBytes = 32

// Private makes a server admit only holders of a token, and their guests.
type Private struct {
	// Tokens is required.
	Tokens TokenStore
	// CookieSecret seals guests' cookies, and has at least 32 random bytes. Keep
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

// resolve checks p, and returns a copy with its origins as browsers spell them.
func (p Private) resolve() (*Private, error) {
	if p.Tokens == nil || len(p.CookieSecret) < minCookieSecretBytes {
		return nil, errors.New("server: Private needs Tokens, and a CookieSecret of at least 32 bytes")
	}
	origins := make([]string, len(p.Origins))
	for i, text := range p.Origins {
		var err error
		if origins[i], err = setting.Origin(text); err != nil {
			return nil, fmt.Errorf("server: Private.Origins: %w", err)
		}
	}
	p.Origins = origins
	return &p, nil
}
