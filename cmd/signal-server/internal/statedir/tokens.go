package statedir

import (
	"context"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/server"
)

const (
	version   = 1
	maxTokens = 10000
)

type tokensJSON struct {
	Version int            `json:"version"`
	Tokens  []server.Token `json:"tokens"`
}

// Tokens returns the tokens as the file has them now, oldest first. The caller
// must not change them.
func (d *Dir) Tokens() ([]server.Token, error) {
	return d.tokens.read(filepath.Join(d.path, TokensFile), "tokens", parseTokens)
}

// parseTokens never quotes data, into which someone may have pasted a token.
func parseTokens(data []byte) ([]server.Token, error) {
	var head struct {
		Version int `json:"version"`
	}
	var file tokensJSON
	switch {
	case json.Unmarshal(data, &head) != nil:
		return nil, errors.New("it is cut short, or is not JSON")
	case head.Version != version:
		return nil, fmt.Errorf("it has version %d, and this program reads version %d", head.Version, version)
	case json.Unmarshal(data, &file, json.RejectUnknownMembers(true)) != nil || file.Tokens == nil:
		return nil, errors.New("its list of tokens is missing, or has a malformed field")
	}
	seen := map[server.TokenID]bool{{}: true}
	for i, token := range file.Tokens {
		if seen[token.ID] || !slices.Contains([]server.TokenState{server.TokenActive, server.TokenSuspended, server.TokenRevoked}, token.State) {
			return nil, fmt.Errorf("entry %d lacks an id of its own, or a known state", i+1)
		}
		seen[token.ID] = true
	}
	return file.Tokens, nil
}

func (d *Dir) saveTokens(tokens []server.Token) error {
	return replaceJSON(d, TokensFile, tokensJSON{version, tokens})
}

func (d *Dir) change(ctx context.Context, edit func([]server.Token) ([]server.Token, error)) error {
	return d.locked(ctx, func() error {
		tokens, err := d.Tokens()
		if err == nil {
			tokens, err = edit(slices.Clone(tokens))
		}
		if err != nil {
			return err
		}
		return d.saveTokens(tokens)
	})
}

// Lookup implements server.TokenStore, in a time that does not depend on id.
func (d *Dir) Lookup(_ context.Context, id server.TokenID) (found server.Token, err error) {
	tokens, err := d.Tokens()
	for i := range tokens {
		if subtle.ConstantTimeCompare(tokens[i].ID[:], id[:]) == 1 {
			found = tokens[i]
		}
	}
	return found, err
}

// Add implements server.TokenStore. A full file forgets its revoked and expired tokens.
func (d *Dir) Add(ctx context.Context, token server.Token) error {
	return d.change(ctx, func(tokens []server.Token) ([]server.Token, error) {
		if len(tokens) >= maxTokens {
			tokens = slices.DeleteFunc(tokens, func(t server.Token) bool {
				return t.State == server.TokenRevoked || !t.Expires.IsZero() && t.Expires.Before(time.Now())
			})
		}
		if len(tokens) >= maxTokens {
			return nil, fmt.Errorf("there are %d live tokens, which is the limit: revoke one", maxTokens)
		}
		return append(tokens, token), nil
	})
}

// SetState changes the one token whose id starts with these hex digits.
func (d *Dir) SetState(ctx context.Context, digits string, state server.TokenState) (changed server.Token, err error) {
	matches := func(t server.Token) bool { return strings.HasPrefix(hex.EncodeToString(t.ID[:]), digits) }
	err = d.change(ctx, func(tokens []server.Token) ([]server.Token, error) {
		switch i := slices.IndexFunc(tokens, matches); {
		case i < 0:
			return nil, errors.New("no token has this id: see token list")
		case slices.ContainsFunc(tokens[i+1:], matches):
			return nil, errors.New("several tokens' ids start like this: give more digits, from token list --json")
		case tokens[i].State == server.TokenRevoked && state != server.TokenRevoked:
			return nil, fmt.Errorf("token %v is revoked, which is final: issue a new one", tokens[i].ID)
		default:
			tokens[i].State = state
			changed = tokens[i]
			return tokens, nil
		}
	})
	return changed, err
}
