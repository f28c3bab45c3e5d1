package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/roomlink/roomlink/cmd/signal-server/internal/statedir"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server"
)

const maxTokenNameBytes = 128

// tokenCommand changes the directory of --private, which running servers follow.
type tokenCommand struct {
	Issue struct {
		Name string        `help:"What the token is for."`
		TTL  time.Duration `help:"How long it lasts, as 720h. Without it, until it is revoked." placeholder:"DURATION"`
	} `cmd:"" help:"Print a new host token. It cannot be shown again."`
	List    struct{}      `cmd:"" help:"List the host tokens."`
	Suspend tokenArgument `cmd:"" help:"Refuse a token until it is resumed."`
	Resume  tokenArgument `cmd:"" help:"Accept a suspended token again."`
	Revoke  tokenArgument `cmd:"" help:"Refuse a token for good."`
}

type tokenArgument struct {
	ID string `arg:"" help:"The token's id from the list, or the token itself."`
}

var (
	idDigits = regexp.MustCompile(`^[0-9a-f]{6,64}$`)
	secrets  = regexp.MustCompile(`(?i)(rl[to]_)\w+`)
)

// redact hides a token that was typed in the wrong place, where the parser quotes it.
func redact(text string) string { return secrets.ReplaceAllString(text, "$1…") }

// digits returns the start of the id that the argument names.
func (a tokenArgument) digits() (string, error) {
	word := paste.Word(a.ID)
	if strings.HasPrefix(word, "rlt_") {
		id, err := wire.HashToken(word).MarshalText()
		return string(id), err
	}
	if !idDigits.MatchString(word) {
		return "", errors.New("want a host token, or at least 6 hex digits of its id from token list")
	}
	return word, nil
}

// run carries out the subcommand that verb names, on the directory at path.
func (c tokenCommand) run(ctx context.Context, verb, path string, out output) error {
	if path == "" {
		return usage("name the server's directory with --private DIR, or PRIVATE_DIR")
	}
	switch verb {
	case "issue":
		return issueToken(ctx, path, c.Issue.Name, c.Issue.TTL, out)
	case "suspend":
		return c.Suspend.setState(ctx, path, server.TokenSuspended, out)
	case "resume":
		return c.Resume.setState(ctx, path, server.TokenActive, out)
	case "revoke":
		return c.Revoke.setState(ctx, path, server.TokenRevoked, out)
	default:
		return listTokens(path, out)
	}
}

// issueToken makes a lasting token if ttl is zero.
func issueToken(ctx context.Context, path, name string, ttl time.Duration, out output) error {
	if ttl < 0 || len(name) > maxTokenNameBytes || !utf8.ValidString(name) {
		return usageError{fmt.Errorf("--ttl must not be negative, and --name is text of at most %d bytes", maxTokenNameBytes)}
	}
	dir, err := statedir.Open(path)
	if err != nil {
		return err
	}
	secret, token := server.NewToken()
	token.Owner, token.Name, token.Created = "owner", name, time.Now().UTC()
	if ttl > 0 {
		token.Expires = token.Created.Add(ttl)
	}
	if err := dir.Add(ctx, token); err != nil {
		return err
	}
	return printOne(out, secret, struct {
		Secret string `json:"token"`
		server.Token
	}{secret, token})
}

func (a tokenArgument) setState(ctx context.Context, path string, state server.TokenState, out output) error {
	digits, err := a.digits()
	if err != nil {
		return usageError{err}
	}
	dir, err := statedir.Open(path)
	if err != nil {
		return err
	}
	token, err := dir.SetState(ctx, digits, state)
	if err != nil {
		return err
	}
	return printTokens(out, token)
}

func listTokens(path string, out output) error {
	dir, err := statedir.Open(path)
	if err != nil {
		return err
	}
	tokens, err := dir.Tokens()
	if err != nil {
		return err
	}
	return printTokens(out, tokens...)
}

func printTokens(out output, tokens ...server.Token) error {
	return printList(out, "ID\tSTATE\tCREATED\tEXPIRES\tNAME", tokens, func(token server.Token) string {
		state, expires := token.State, "never"
		if !token.Expires.IsZero() {
			if expires = token.Expires.Format(time.RFC3339); state != server.TokenRevoked && token.Expires.Before(time.Now()) {
				state = "expired"
			}
		}
		return fmt.Sprintf("%v\t%s\t%s\t%s\t%s", token.ID, state, token.Created.Format(time.RFC3339), expires, paste.Printable(token.Name))
	})
}
