// Package credential gets a player past private servers: it keeps tokens and
// guest cookies, redeems codes, and holds a host to its lease.
package credential

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	maxTokenBytes = 2048
	maxCookies    = 256
	maxRefused    = 256
	// With the 5 s that a host may wait between dials, a retry is up to 30 s late.
	suspensionJitter = 25 * time.Second
)

// suspensionWaits space the tries of a suspended token. The last one repeats.
var suspensionWaits = []time.Duration{60 * time.Second, 120 * time.Second, 240 * time.Second, 300 * time.Second}

// Renew asks the application for a token in place of one that server has refused.
type Renew func(ctx context.Context, server string, cause error) (string, error)

// Keyring holds one player's credentials, for all of its rooms. It is safe for
// concurrent use.
type Keyring struct {
	renew    Renew
	accounts map[string]*account // By origin.
	cookies  *lru.Cache[cookieKey, string]
}

type cookieKey struct {
	origin string
	scope  session.Scope
}

// NewKeyring takes tokens by their server's URL, and moves there those that
// servers have in their queries. Renew may be nil.
func NewKeyring(servers []session.Server, tokens map[string]string, renew Renew) (*Keyring, error) {
	cookies, _ := lru.New[cookieKey, string](maxCookies) // It fails only for a size below 1.
	k := &Keyring{renew: renew, accounts: map[string]*account{}, cookies: cookies}
	var failures []error
	take := func(server session.Server, token string) session.Server {
		server, inURL := server.SplitToken()
		if err := cmp.Or(k.add(server, token), k.add(server, inURL)); err != nil {
			failures = append(failures, fmt.Errorf("token for %v: %w", server, err))
		}
		return server
	}
	for i, server := range servers {
		servers[i] = take(server, "")
	}
	for _, text := range slices.Sorted(maps.Keys(tokens)) {
		server, err := session.ParseServer(text)
		if err != nil {
			return nil, fmt.Errorf("a key of Tokens: %w", err)
		}
		take(server, tokens[text])
	}
	return k, errors.Join(failures...)
}

// add takes a token as a person pasted it. An empty one is none.
func (k *Keyring) add(server session.Server, token string) error {
	token, err := cleanToken(token)
	if err != nil || token == "" {
		return err
	}
	if other := k.accounts[originOf(server)]; other != nil && other.token != token {
		return errors.New("there is another token for the same origin")
	}
	refused, _ := simplelru.NewLRU[wire.TokenID, error](maxRefused, nil) // It fails only for a size below 1.
	k.accounts[originOf(server)] = &account{name: server.String(), asking: make(chan struct{}, 1), token: token, refused: refused}
	return nil
}

func cleanToken(text string) (string, error) {
	token := paste.Trim(text)
	if len(token) > maxTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("a token is one word of at most %d ASCII characters; copy it again, by itself", maxTokenBytes)
	}
	return token, nil
}

func originOf(server session.Server) string {
	origin := server.Origin()
	return origin.Scheme + "://" + netguard.HostPort(origin)
}

// account is the standing of the player's token on one server.
type account struct {
	name   string
	asking chan struct{} // Held while the application is asked.

	mu          sync.Mutex
	token       string
	refused     *simplelru.LRU[wire.TokenID, error]
	suspensions int // In a row.
	retryAt     time.Time
}

// current returns the token, or why it may not be sent now.
func (a *account) current(now time.Time) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err, _ := a.refused.Get(wire.HashToken(a.token)); err != nil {
		return "", err
	}
	if now.Before(a.retryAt) {
		return "", fmt.Errorf("%w (it can be tried again in %v)", session.ErrTokenSuspended, a.retryAt.Sub(now).Round(time.Second))
	}
	return a.token, nil
}

// standing returns what the server last held against a token.
func (a *account) standing(id wire.TokenID) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	err, _ := a.refused.Peek(id)
	if err == nil && a.suspensions > 0 && id == wire.HashToken(a.token) {
		return session.ErrTokenSuspended
	}
	return err
}

// record notes how the server took a token. A nil outcome is acceptance. It
// reports whether this is the first that was heard of a refusal or a suspension.
func (a *account) record(token string, outcome error, now time.Time) (news bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case errors.Is(outcome, session.ErrTokenRefused):
		news = !a.refused.Contains(wire.HashToken(token))
		a.refused.Add(wire.HashToken(token), outcome)
	case token != a.token || now.Before(a.retryAt): // Several sockets hear of one suspension.
	case errors.Is(outcome, session.ErrTokenSuspended):
		a.retryAt = now.Add(suspensionWaits[min(a.suspensions, len(suspensionWaits)-1)] + rand.N(suspensionJitter))
		a.suspensions++
		news = true
	case outcome == nil:
		a.suspensions = 0
	}
	return news
}

// replace asks for a new token, unless another room has got one meanwhile.
func (a *account) replace(ctx context.Context, renew Renew) error {
	select {
	case a.asking <- struct{}{}:
		defer func() { <-a.asking }()
	case <-ctx.Done():
		return ctx.Err()
	}
	_, cause := a.current(time.Now())
	if !errors.Is(cause, session.ErrTokenRefused) {
		return nil
	}
	given, err := renew(ctx, a.name, cause)
	token, unusable := cleanToken(given)
	if err = cmp.Or(err, unusable); err != nil || token == "" {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.token, a.suspensions, a.retryAt = token, 0, time.Time{}
	return nil
}
