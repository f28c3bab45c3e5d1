package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/gossip"
	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/internal/bots"
)

const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// mistakes are the library's errors for a value that cannot be right.
var mistakes = []error{
	client.ErrInvalidConfig, client.ErrInvalidInvite, client.ErrInvalidServer,
	ice.ErrInvalidServer, gossip.ErrInvalidAddress, bots.ErrInvalidConfig,
}

func exitStatus(err error) int {
	switch {
	case err == nil:
		return exitDone
	case errors.As(err, new(usageError)), slices.ContainsFunc(mistakes, func(mistake error) bool { return errors.Is(err, mistake) }):
		return exitUsage
	}
	return exitFailed
}

var secrets = regexp.MustCompile(`(?i)(rl1|rl[to]_)[a-z2-7]{16,}|(turns?:)\S+@|\b([0-9a-f]{2}-)[0-9a-z]{4}-[0-9a-z]{4}\b`)

// redact hides an invite, a short code, a token or a TURN password that was typed in the
// wrong place, where the parser or the file system quotes it.
func redact(text string) string { return secrets.ReplaceAllString(text, "$1$2$3…") }
