//go:build linux

// Command soak runs roomlink for a long time, in several processes over real
// sockets on loopback, and fails if a message is lost or a process grows.
//
//	go run ./soak churn [-for 30m] [-seed N]
//	go run ./soak cycles [-n 10000]
//
// It needs Linux, and builds signal-server from the checkout that it runs in.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"
)

var errUsage = errors.New("usage: soak churn [-for 30m] [-seed N], or soak cycles [-n 10000]")

func main() {
	servePlayer()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) == 0 {
		return errUsage
	}
	flags := flag.NewFlagSet(args[0], flag.ExitOnError)
	var scenario func(*lab) error
	switch args[0] {
	case "churn":
		length := flags.Duration("for", 30*time.Minute, "how long to play")
		seed := flags.Uint64("seed", rand.Uint64N(1e6), "decides stays, rooms and faults, but not their interleaving")
		scenario = func(l *lab) error { return runChurn(l, *length, *seed) }
	case "cycles":
		n := flags.Int("n", 10_000, "how often to join and leave")
		scenario = func(l *lab) error { return runCycles(l, *n) }
	default:
		return errUsage
	}
	if flags.Parse(args[1:]) != nil || flags.NArg() > 0 {
		return errUsage
	}
	l, err := newLab(ctx, out)
	if err != nil {
		return err
	}
	defer l.close()
	if err := scenario(l); err != nil {
		l.abort(err)
	}
	return l.conclude()
}
