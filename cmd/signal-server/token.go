package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/cmd/signal-server/internal/tokendir"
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

// run carries out the subcommand that verb names. The exit status goes with the error.
func (c tokenCommand) run(ctx context.Context, verb, path string, asJSON bool, out io.Writer) (int, error) {
	digits, err := tokenArgument{cmp.Or(c.Suspend.ID, c.Resume.ID, c.Revoke.ID)}.digits()
	state, changes := map[string]server.TokenState{"suspend": server.TokenSuspended, "resume": server.TokenActive, "revoke": server.TokenRevoked}[verb]
	switch {
	case path == "":
		return exitUsage, errors.New("name the server's directory with --private DIR, or PRIVATE_DIR")
	case changes && err != nil:
		return exitUsage, err
	case c.Issue.TTL < 0 || len(c.Issue.Name) > maxTokenNameBytes || !utf8.ValidString(c.Issue.Name):
		return exitUsage, fmt.Errorf("--ttl must not be negative, and --name is text of at most %d bytes", maxTokenNameBytes)
	}
	dir, err := tokendir.Open(path)
	if err != nil {
		return exitFailed, err
	}
	tokens := make([]server.Token, 1)
	switch {
	case verb == "issue":
		return exitFailed, c.issue(ctx, dir, asJSON, out)
	case changes:
		tokens[0], err = dir.SetState(ctx, digits, state)
	default:
		tokens, err = dir.List()
	}
	if err != nil {
		return exitFailed, err
	}
	return exitFailed, printTokens(out, tokens, asJSON)
}

func (c tokenCommand) issue(ctx context.Context, dir *tokendir.Dir, asJSON bool, out io.Writer) error {
	secret, token := server.NewToken()
	token.Owner, token.Name, token.Created = "owner", c.Issue.Name, time.Now().UTC()
	if c.Issue.TTL > 0 {
		token.Expires = token.Created.Add(c.Issue.TTL)
	}
	if err := dir.Add(ctx, token); err != nil {
		return err
	}
	if asJSON {
		return printJSON(out, struct {
			Secret string `json:"token"`
			server.Token
		}{secret, token})
	}
	_, err := fmt.Fprintln(out, secret)
	return err
}

func printTokens(out io.Writer, tokens []server.Token, asJSON bool) error {
	return printList(out, asJSON, "ID\tSTATE\tCREATED\tEXPIRES\tNAME", tokens, func(token server.Token) string {
		state, expires := token.State, "never"
		if !token.Expires.IsZero() {
			if expires = token.Expires.Format(time.RFC3339); state != server.TokenRevoked && token.Expires.Before(time.Now()) {
				state = "expired"
			}
		}
		return fmt.Sprintf("%v\t%s\t%s\t%s\t%s", token.ID, state, token.Created.Format(time.RFC3339), expires, paste.Printable(token.Name))
	})
}

func printJSON[T any](out io.Writer, value T) error {
	line, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintf(out, "%s\n", line)
	}
	return err
}
