//go:build unix

// Command bench measures roomlink, through its public API and in its default
// configuration, beside stock pion in one run. Each side of a row runs in a
// process of its own, on loopback or on a virtual network in real time.
//
//	go run ./bench [flags] [join|mesh|throughput|memory|server|game|features]...
//
// A missed target is a result. The exit status is 1 only if a measurement failed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
)

type options struct {
	groups   []string
	filter   *regexp.Regexp
	reps     int
	json     bool
	list     bool
	oursOnly bool
	settings
}

func main() {
	serveJob()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	o, err := parseOptions(args, stderr)
	var chosen []scenario
	if err == nil {
		chosen, err = o.choose()
	}
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		_, _ = fmt.Fprintln(stderr, "bench:", err)
		return 2
	}
	status, out := 0, printer{out: stdout, json: o.json}
	for _, s := range chosen {
		if o.list {
			for _, r := range s.rows {
				_, _ = fmt.Fprintln(stdout, r.name)
			}
			continue
		}
		outcomes := o.measure(ctx, s)
		if ctx.Err() != nil {
			return 1
		}
		for _, line := range judgeAll(s, outcomes) {
			if err := out.print(line); err != nil || line.broken {
				status = 1
			}
		}
	}
	return status
}

func parseOptions(args []string, stderr io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("go run ./bench ["+strings.Join(groups, "|")+"]...", flag.ContinueOnError)
	flags.SetOutput(stderr)
	pattern := flags.String("row", "", "run only the rows whose names match this `regexp`, and those measured with them")
	flags.IntVar(&o.reps, "reps", 0, "repetitions of each row (default: the row's own)")
	flags.BoolVar(&o.json, "json", false, "print one JSON object a row")
	flags.BoolVar(&o.list, "list", false, "print the rows' names and run nothing")
	flags.BoolVar(&o.oursOnly, "ours", false, "run roomlink's side alone")
	flags.BoolVar(&o.Smoke, "smoke", false, "run at tiny sizes, to check the harness: the figures mean nothing")
	flags.StringVar(&o.Datachannel, "datachannel", "", "add node-datachannel's rows: `dir` is bench/datachannel, after \"npm ci\" there")
	flags.StringVar(&o.CPUProfile, "cpuprofile", "", "write a CPU profile of roomlink's last repetition to `file`")
	flags.StringVar(&o.MemProfile, "memprofile", "", "write a heap profile of roomlink's last repetition, with its links still up, to `file`")
	for len(args) > 0 {
		if err := flags.Parse(args); err != nil {
			return o, err
		}
		if args = flags.Args(); len(args) > 0 {
			o.groups, args = append(o.groups, strings.ToLower(args[0])), args[1:]
		}
	}
	for _, group := range o.groups {
		if !slices.Contains(groups, group) {
			return o, fmt.Errorf("there is no group %q: choose from %s", group, strings.Join(groups, ", "))
		}
	}
	if o.reps < 0 {
		return o, errors.New("-reps is negative")
	}
	var err error
	o.filter, err = regexp.Compile("(?i)" + *pattern)
	return o, err
}

func (o options) choose() ([]scenario, error) {
	chosen := slices.DeleteFunc(catalogue(), func(s scenario) bool {
		return len(o.groups) > 0 && !slices.Contains(o.groups, s.group()) ||
			!slices.ContainsFunc(s.rows, func(r row) bool { return o.filter.MatchString(r.name) })
	})
	if len(chosen) == 0 {
		return nil, errors.New("no row matches: -list prints their names")
	}
	if len(chosen) > 1 && o.CPUProfile+o.MemProfile != "" {
		return nil, fmt.Errorf("a profile is of one measurement, and %d are chosen: narrow them with -row", len(chosen))
	}
	return chosen, nil
}
