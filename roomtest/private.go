package roomtest

import (
	"context"
	"errors"
	"sync"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server"
)

// tokenStore is a private server's. It outlives restarts.
type tokenStore struct {
	mu     sync.Mutex
	tokens map[server.TokenID]server.Token
	down   bool
}

func (s *tokenStore) Lookup(_ context.Context, id server.TokenID) (server.Token, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return server.Token{}, errors.New("roomtest: the token store is set to be down")
	}
	return s.tokens[id], nil
}

func (s *tokenStore) Add(_ context.Context, token server.Token) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tokens == nil {
		s.tokens = map[server.TokenID]server.Token{}
	}
	s.tokens[token.ID] = token
	return nil
}

func (s *Server) private() *server.Private {
	if !s.world.config.Private && !s.world.config.Managed {
		return nil
	}
	return &server.Private{Tokens: &s.tokens, CookieSecret: []byte("a cookie secret for tests on " + s.name), Managed: s.world.config.Managed}
}

// IssueToken returns a new host token, as client.Config's Tokens.
func (s *Server) IssueToken() map[string]string {
	secret, token := server.NewToken()
	_ = s.tokens.Add(context.Background(), token) // It never fails.
	return map[string]string{s.URL: secret}
}

// SetTokenState suspends, resumes or revokes what IssueToken returned. The
// server notices at its next check, within a minute.
func (s *Server) SetTokenState(tokens map[string]string, state server.TokenState) {
	_ = s.tokens.Add(context.Background(), server.Token{ID: wire.HashToken(tokens[s.URL]), State: state}) // It never fails.
}

// SetStoreDown makes the server's token store unavailable, or brings it back.
func (s *Server) SetStoreDown(down bool) {
	s.tokens.mu.Lock()
	defer s.tokens.mu.Unlock()
	s.tokens.down = down
}
