package turn

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/internal/wire"
)

// Token is a set of TURN servers with their credentials. The zero Token is
// empty. Printing or logging one shows no credential.
type Token struct {
	// In a closure, where no fmt verb reaches a credential.
	servers func() []ice.Server
	expires time.Time
}

// Servers returns a copy of the token's servers, or nil once it has expired.
func (t Token) Servers() []ice.Server {
	if t.servers == nil || !time.Now().Before(t.expires) {
		return nil
	}
	return t.servers()
}

// Expires returns when the credentials stop opening new allocations.
func (t Token) Expires() time.Time { return t.expires }

// String names the token's URLs.
func (t Token) String() string { return fmt.Sprintf("TURN token for %v", t.Servers()) }

// parseToken counts the lifetime from when the token was asked for, on this
// machine's clock, so that skew cannot stretch it.
func parseToken(body []byte, asked time.Time) (Token, error) {
	reply, err := wire.ParseTokenReply(body)
	if err != nil {
		return Token{}, fmt.Errorf("%w: %w", ErrBadReply, err)
	}
	var servers []ice.Server
	for _, url := range reply.URLs {
		// One URL of a kind that is not supported does not spoil the rest.
		server := ice.Server{URL: strings.ToLower(url), Username: reply.Username, Credential: reply.Credential}
		if _, err = ice.NewSnapshot(ice.Sources{Token: []ice.Server{server}}); err == nil {
			servers = append(servers, server)
		}
	}
	if len(servers) == 0 {
		return Token{}, fmt.Errorf("%w: %w", ErrBadReply, err)
	}
	return Token{
		servers: func() []ice.Server { return slices.Clone(servers) },
		expires: asked.Add(time.Duration(reply.TTLSec) * time.Second),
	}, nil
}
