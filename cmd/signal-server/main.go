// Command signal-server runs a Signaling v1 server. docs/server.md lists its settings.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/roomlink/roomlink/cmd/internal/version"
	"github.com/roomlink/roomlink/internal/paste"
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
	TRUST_PROXY         take client addresses from X-Forwarded-For: true, or
	                    the addresses of the proxies to believe (off)
	ADMIN_LISTEN        the address, unless --admin-listen is given (none)
	STATE_DIR           the directory, unless --state is given (none)
	PRIVATE_DIR         the directory, unless --private is given (none)
	TURN_SHARED_SECRET  secret shared with outside TURN servers
	TURN_URLS           comma-separated turn: and turns: URLs, in place of
	                    those of --turn-listen`

type flags struct {
	Listen  string           `help:"Address to serve on, as host:port. Port 0 picks a free one." placeholder:"ADDR"`
	JSON    bool             `help:"Print the ready line, or a list, as JSON."`
	Verbose bool             `help:"Log every connection." short:"v"`
	Version kong.VersionFlag `help:"Print the version."`

	LogFormat      string `help:"text or json (text)." placeholder:"FORMAT"`
	State          string `help:"Directory for the owner's token, bans and ACME certificates." placeholder:"DIR"`
	AdminListen    string `help:"Serve metrics, health and the list of rooms here, as in 127.0.0.1:9090." placeholder:"ADDR"`
	MaxConnections string `help:"Open WebSockets in all (65536)." placeholder:"N"`
	MaxPerAddress  string `help:"Open WebSockets of one address (1024)." placeholder:"N"`
	Drain          string `help:"Longest time to go on after SIGTERM, for rooms to move and relayed games to end (2s)." placeholder:"DURATION"`
	ShardCheck     string `help:"As one of several backends, ask this proxy which rooms belong here." placeholder:"URL"`

	TLS     tlsFlags     `embed:""`
	TURN    turnFlags    `embed:"" prefix:"turn-"`
	Gossip  gossipFlags  `embed:"" prefix:"gossip-"`
	Private privateFlags `embed:""`

	Serve  struct{}     `cmd:"" default:"1" help:"Run the server, which is the default."`
	Token  tokenCommand `cmd:"" help:"Manage a private server's host tokens, while it runs or not."`
	Room   roomCommand  `cmd:"" help:"List or close rooms."`
	Ban    banCommand   `cmd:"" help:"Keep addresses out, while the server runs or not."`
	Health struct{}     `cmd:"" help:"Exit with status 0 if the server at --admin-listen is serving."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	os.Exit(run(ctx, os.Args[1:], os.Getenv, os.Stdout, os.Stderr))
}

// usageError is a mistake in the arguments or the environment.
type usageError struct{ error }

func usage(message string) error { return usageError{errors.New(message)} }

// run carries out a command line, and returns the exit status. A server runs until ctx ends.
func run(ctx context.Context, args []string, getenv func(string) string, stdout, stderr io.Writer) int {
	err := execute(ctx, args, getenv, stdout, stderr)
	if err == nil {
		return exitDone
	}
	_, _ = fmt.Fprintln(stderr, "signal-server:", redact(err.Error()))
	if _, wrong := errors.AsType[usageError](err); wrong {
		return exitUsage
	}
	return exitFailed
}

func execute(ctx context.Context, args []string, getenv func(string) string, stdout, stderr io.Writer) error {
	var given flags
	helped := false
	parser := kong.Must(&given, kong.Name("signal-server"), kong.Description(description), kong.Vars{"version": "signal-server " + version.String()},
		kong.Writers(stdout, stderr), kong.Exit(func(int) { helped = true }))
	command, err := parser.Parse(args)
	if helped {
		return nil
	} else if err != nil {
		return usageError{fmt.Errorf("%w (see --help)", err)}
	}
	out := output{stdout, given.JSON}
	if words := strings.Fields(command.Command()); words[0] != "serve" {
		return manage(ctx, given, words, &environment{get: getenv}, out)
	}

	log, err := newLogger(given, stderr)
	if err != nil {
		return usageError{err}
	}
	settings, err := readSettings(given, getenv, log)
	if err != nil {
		return usageError{err}
	}
	return serve(ctx, settings, out)
}

// manage runs any command but serve. Words name it, as "ban" and "add".
func manage(ctx context.Context, given flags, words []string, env *environment, out output) error {
	private := env.private(given.Private).dir
	if words[0] == "token" {
		return given.Token.run(ctx, words[1], private, out)
	}
	path, admin := env.stateDir(given.State, private), env.admin(given.AdminListen)
	switch {
	case env.err != nil:
		return usageError{env.err}
	case words[0] == "health":
		return checkHealth(ctx, admin, out)
	case path == "":
		return usage("name the server's directory with --state DIR, STATE_DIR or --private DIR")
	case words[0] == "room":
		return given.Room.run(ctx, words[1], path, admin, out)
	default:
		return given.Ban.run(ctx, words[1], path, out)
	}
}

func newLogger(given flags, out io.Writer) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: slog.LevelInfo}
	if given.Verbose {
		options.Level = slog.LevelDebug
	}
	switch paste.Word(given.LogFormat) {
	case "", "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return nil, fmt.Errorf("--log-format is %q: want text or json", given.LogFormat)
}
