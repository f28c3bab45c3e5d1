package main

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/setting"
	"github.com/roomlink/roomlink/internal/wire"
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
		origin, err := setting.Origin(text)
		if err != nil {
			e.fail(fmt.Errorf("--origin: %w", err))
		}
		s.origins = append(s.origins, origin)
	}
	if s.dir == "" && (s.managed || len(s.origins) > 0) {
		e.fail(errors.New("--managed and --origin need --private DIR"))
	}
	return s
}

func ownerLogin(ownerToken string) func(*http.Request) (string, bool) {
	want := wire.HashToken(ownerToken)
	return func(r *http.Request) (string, bool) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := wire.HashToken(strings.TrimSpace(token))
		return "owner", subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
	}
}
