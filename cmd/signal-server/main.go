// Command signal-server runs a Signaling v1 server. docs/server.md lists its settings.
package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

const description = `Runs a Signaling v1 server, where players find each other.

Environment:

	PORT                port on every interface, unless --listen is given (8080)
	RATE_LIMIT_PER_MIN  connections a minute from one address (60)
	PEER_TIMEOUT_MS     how long a peer may leave pings unanswered (90000)
	TRUST_PROXY         take client addresses from X-Forwarded-For (off)
	PRIVATE_DIR         the directory, unless --private is given (none)
	TURN_SHARED_SECRET  secret shared with outside TURN servers
	TURN_URLS           comma-separated turn: and turns: URLs, in place of
	                    those of --turn-listen`

type flags struct {
	Listen  string `help:"Address to serve on, as host:port. Port 0 picks a free one." placeholder:"ADDR"`
	JSON    bool   `help:"Print the ready line, or tokens, as JSON."`
	Verbose bool   `help:"Log every connection." short:"v"`

	TURN    turnFlags    `embed:"" prefix:"turn-"`
	Gossip  gossipFlags  `embed:"" prefix:"gossip-"`
	Private privateFlags `embed:""`

	Serve struct{}     `cmd:"" default:"1" help:"Run the server, which is the default."`
	Token tokenCommand `cmd:"" help:"Manage a private server's host tokens, while it runs or not."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	os.Exit(run(ctx, os.Args[1:], os.Getenv, os.Stdout, os.Stderr))
}

// run serves until ctx ends, and returns the exit status.
func run(ctx context.Context, args []string, getenv func(string) string, stdout, stderr io.Writer) int {
	fail := func(status int, err error) int {
		_, _ = fmt.Fprintln(stderr, "signal-server:", redact(err.Error()))
		return status
	}
	var given flags
	helped := false
	parser := kong.Must(&given, kong.Name("signal-server"), kong.Description(description),
		kong.Writers(stdout, stderr), kong.Exit(func(int) { helped = true }))
	command, err := parser.Parse(args)
	if helped {
		return exitDone
	} else if err != nil {
		return fail(exitUsage, fmt.Errorf("%w (see --help)", err))
	}
	if words := strings.Fields(command.Command()); words[0] == "token" {
		dir := (&environment{get: getenv}).private(given.Private).dir
		if status, err := given.Token.run(ctx, words[1], dir, given.JSON, stdout); err != nil {
			return fail(status, err)
		}
		return exitDone
	}

	level := slog.LevelInfo
	if given.Verbose {
		level = slog.LevelDebug
	}
	log := slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level}))
	settings, err := readSettings(given, getenv, log)
	if err != nil {
		return fail(exitUsage, err)
	}
	if err := serve(ctx, settings, func(r ready) error { return r.print(stdout, given.JSON) }); err != nil {
		return fail(exitFailed, err)
	}
	return exitDone
}
