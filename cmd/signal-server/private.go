package main

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/roomlink/roomlink/cmd/signal-server/internal/tokendir"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server"
)

type privateFlags struct {
	Private string   `group:"Private server" help:"Admit only token holders and their guests, and keep tokens and secrets in this directory." placeholder:"DIR"`
	Managed bool     `group:"Private server" help:"Have hosts close their rooms when their token is no longer valid."`
	Origin  []string `group:"Private server" help:"A page that may join as a guest, as https://game.example. Repeatable." placeholder:"URL"`
}

// privateSettings has no directory for an open server.
type privateSettings struct {
	dir     string
	managed bool
	origins []string
}

func (e *environment) private(given privateFlags) privateSettings {
	s := privateSettings{dir: cmp.Or(paste.Trim(given.Private), paste.Trim(e.get("PRIVATE_DIR"))), managed: given.Managed}
	for _, text := range given.Origin {
		origin, err := server.ParseOrigin(text)
		if err != nil {
			e.err = errors.Join(e.err, fmt.Errorf("--origin: %w", err))
		}
		s.origins = append(s.origins, origin)
	}
	if s.dir == "" && (s.managed || len(s.origins) > 0) {
		e.err = errors.Join(e.err, errors.New("--managed and --origin need --private DIR"))
	}
	return s
}

// openPrivate makes s.server private, if the settings ask for that. The function
// it returns has a server follow changes to its tokens, until ctx ends.
func openPrivate(ctx context.Context, s *settings) (follow func(context.Context, *server.Server), err error) {
	if s.private.dir == "" {
		return func(context.Context, *server.Server) {}, nil
	}
	dir, secrets, err := tokendir.Create(context.WithoutCancel(ctx), s.private.dir)
	if err != nil {
		return nil, fmt.Errorf("--private: %w", err)
	}
	s.server.Private = &server.Private{
		Tokens: dir, CookieSecret: []byte(secrets.Cookie), Login: ownerLogin(secrets.OwnerToken),
		Origins: s.private.origins, Managed: s.private.managed,
	}
	s.server.Logger.Info("server is private", "managed", s.private.managed, "ownerTokenFile", filepath.Join(s.private.dir, tokendir.OwnerTokenFile))
	return func(ctx context.Context, handler *server.Server) { dir.Watch(ctx, handler.RecheckTokens) }, nil
}

func ownerLogin(ownerToken string) func(*http.Request) (string, bool) {
	want := wire.HashToken(ownerToken)
	return func(r *http.Request) (string, bool) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := wire.HashToken(strings.TrimSpace(token))
		return "owner", subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
	}
}
