// Command demo-peer hosts and joins rooms from a terminal, and fills them with
// bots. docs/command-line.md is its manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/roomlink/roomlink/cmd/internal/version"
	"github.com/roomlink/roomlink/internal/paste"
)

const envPrefix = "ROOMLINK"

const description = `Hosts and joins peer-to-peer rooms.

Example:

	demo-peer host           prints an invite
	demo-peer join INVITE    in another terminal, or elsewhere on the LAN`

// commands is the command line. A command's Run may take a context.Context, which
// Ctrl-C ends, the *options and the *console.
type commands struct {
	Options options          `embed:""`
	Version kong.VersionFlag `help:"Print the version." env:"-"`

	Demo    demoCommand    `cmd:"" help:"Play a whole room on this machine, then exit."`
	Host    hostCommand    `cmd:"" help:"Open a room, print its invite, and chat."`
	Join    joinCommand    `cmd:"" help:"Join a room, and chat."`
	Bots    botsCommand    `cmd:"" help:"Run many players in one process, and check their messages."`
	Rooms   roomsCommand   `cmd:"" help:"List the public rooms of a gossip network."`
	Doctor  doctorCommand  `cmd:"" help:"Find out why players cannot connect."`
	Inspect inspectCommand `cmd:"" help:"Show where an invite leads, without its secret."`
	Keygen  keygenCommand  `cmd:"" help:"Write a new identity to a file, for --key."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	err := run(ctx, os.Args[1:])
	if err != nil {
		for line := range strings.Lines(redact(err.Error())) {
			fmt.Fprintln(os.Stderr, "demo-peer:", paste.Printable(strings.TrimSuffix(line, "\n")))
		}
	}
	os.Exit(exitStatus(err))
}

func run(ctx context.Context, args []string) error {
	if err := cleanEnvironment(); err != nil {
		return err
	}
	switch {
	case len(args) == 0:
		return usagef("give a command, such as demo, host or join (see --help)")
	case args[0] == "help":
		args = append(args[1:], "--help")
	}
	var given commands
	parser := kong.Must(&given, kong.Name("demo-peer"), kong.Description(description), kong.DefaultEnvars(envPrefix),
		kong.Vars{"version": "demo-peer " + version.String()}, kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true}),
		kong.NamedMapper("positive", kong.MapperFunc(decodePositive)), kong.BindTo(ctx, (*context.Context)(nil)))
	command, err := parser.Parse(args)
	if err != nil {
		return usagef("%w (see --help)", err)
	}
	if err := given.Options.settle(); err != nil {
		return usageError{err}
	}
	out := newConsole(given.Options.JSON, given.Options.Verbose)
	return errors.Join(command.Run(&given.Options, out), out.failure())
}

// decodePositive reads a flag of type:"positive", a number or a duration. Such a
// field is zero only if its flag was left out.
func decodePositive(ctx *kong.DecodeContext, field reflect.Value) error {
	if err := kong.NewRegistry().RegisterDefaults().ForValue(field).Decode(ctx, field); err != nil {
		return err
	}
	if field.Convert(reflect.TypeFor[float64]()).Float() > 0 {
		return nil
	}
	return errors.New("must be more than zero")
}

// cleanEnvironment trims this program's variables, and makes empty ones count as unset.
func cleanEnvironment() (err error) {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if !strings.HasPrefix(name, envPrefix+"_") {
			continue
		}
		if value = paste.Trim(value); value == "" {
			err = errors.Join(err, os.Unsetenv(name))
		} else {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}
