// Package script runs testscript files that drive long-running programs. It adds:
//
//	start NAME [<FILE] PROGRAM ARGS…   run it in the background, into NAME.out and NAME.err
//	tell NAME LINE                     write a line to its input, if that is no file
//	await FILE REGEXP [VARIABLE]       wait for a match; keep its last group in VARIABLE
//	finish NAME STATUS                 wait for it to exit so
//	interrupt NAME STATUS              the same, after Ctrl-C
//	crash NAME                         kill it
//	status STATUS PROGRAM ARGS…        exec, with an exact exit status
//	eventually REGEXP PROGRAM ARGS…    exec until standard output matches
//	repeat STATUS REGEXP PROGRAM ARGS… status, until either output matches
//	expand FILE NEW                    copy a file, with variables replaced
//	unescape FILE                      replace a Go string literal with its value
//
// A line that starts with [NAME=value] runs only if Run was given that variable.
// Programs that are still running are killed when the script ends.
//
// A busy machine can stall a program for seconds, so scripts wait for output. What
// shows only if it happens within a --for or a --timeout goes under repeat.
package script

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// patience bounds every wait, and half of it is demo-peer's --timeout. They only
// matter to a script that fails.
const patience = 2 * time.Minute

// Run runs each script in dir as a parallel subtest, with variables (NAME=value)
// added to its environment.
func Run(t *testing.T, dir string, variables ...string) {
	testscript.Run(t, testscript.Params{
		Dir: dir, RequireExplicitExec: true,
		Condition: func(variable string) (bool, error) { return slices.Contains(variables, variable), nil },
		Setup: func(env *testscript.Env) error {
			env.Setenv("ROOMLINK_TIMEOUT", (patience / 2).String())
			env.Vars = append(env.Vars, variables...)
			env.Values[stageKey{}] = &stage{env: env.Vars, processes: map[string]*process{}}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"start": command(2, start), "tell": command(2, tell), "await": command(2, await),
			"finish": command(2, finish), "interrupt": command(2, interrupt), "crash": command(1, crash),
			"status": command(2, status), "eventually": command(2, eventually), "repeat": command(3, repeat),
			"expand": command(2, expand), "unescape": command(1, unescape),
		},
	})
}

func command(least int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < least {
			ts.Fatalf("this command takes no '!', and at least %d arguments", least)
		}
		run(ts, args)
	}
}

type stageKey struct{}

// stage is one script's background programs. They get the script's first environment.
type stage struct {
	env       []string
	processes map[string]*process
}

func stageOf(ts *testscript.TestScript) *stage { return ts.Value(stageKey{}).(*stage) }

type process struct {
	cmd    *exec.Cmd
	input  io.Writer
	exited chan struct{}
}

func find(ts *testscript.TestScript, name string) *process {
	p := stageOf(ts).processes[name]
	if p == nil {
		ts.Fatalf("%s was not started", name)
	}
	return p
}

func start(ts *testscript.TestScript, args []string) {
	name, args, s := args[0], args[1:], stageOf(ts)
	inputFile, redirected := strings.CutPrefix(args[0], "<")
	if redirected {
		args = args[1:]
	}
	p := &process{cmd: exec.Command(args[0], args[1:]...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = ts.MkAbs("."), s.env
	open := func(file string, flag int) *os.File {
		opened, err := os.OpenFile(ts.MkAbs(file), flag, 0o600)
		ts.Check(err)
		ts.Defer(func() { _ = opened.Close() })
		return opened
	}
	const create = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	p.cmd.Stdout, p.cmd.Stderr = open(name+".out", create), open(name+".err", create)
	if redirected {
		p.cmd.Stdin = open(inputFile, os.O_RDONLY)
	} else {
		var err error
		p.input, err = p.cmd.StdinPipe()
		ts.Check(err)
	}
	ts.Check(p.cmd.Start())
	go func() { _ = p.cmd.Wait(); close(p.exited) }()
	ts.Defer(p.kill)
	s.processes[name] = p
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It may have exited.
	<-p.exited
}

func crash(ts *testscript.TestScript, args []string) { find(ts, args[0]).kill() }

func tell(ts *testscript.TestScript, args []string) {
	_, err := fmt.Fprintln(find(ts, args[0]).input, args[1])
	ts.Check(err)
}

func interrupt(ts *testscript.TestScript, args []string) {
	ts.Check(find(ts, args[0]).cmd.Process.Signal(os.Interrupt))
	finish(ts, args)
}

func finish(ts *testscript.TestScript, args []string) {
	p := find(ts, args[0])
	select {
	case <-p.exited:
	case <-time.After(patience):
		fail(ts, "%s is still running", args[0])
	}
	if got := strconv.Itoa(p.cmd.ProcessState.ExitCode()); got != args[1] {
		fail(ts, "%s exited with %s, want %s", args[0], got, args[1])
	}
}

func status(ts *testscript.TestScript, args []string) {
	got, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(got) != args[0] {
		fail(ts, "exit status is %d, want %s", got, args[0])
	}
}

func await(ts *testscript.TestScript, args []string) {
	match := poll(ts, args[1], func() string { return ts.ReadFile(args[0]) })
	if len(args) > 2 {
		ts.Setenv(args[2], match[len(match)-1])
	}
}

func eventually(ts *testscript.TestScript, args []string) {
	poll(ts, args[0], func() string {
		_ = ts.Exec(args[1], args[2:]...) // A failure is one more try that did not match.
		return ts.ReadFile("stdout")
	})
}

func repeat(ts *testscript.TestScript, args []string) {
	poll(ts, args[1], func() string {
		status(ts, slices.Concat(args[:1], args[2:]))
		return ts.ReadFile("stdout") + ts.ReadFile("stderr")
	})
}

func expand(ts *testscript.TestScript, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

func unescape(ts *testscript.TestScript, args []string) {
	text, err := strconv.Unquote(strings.TrimSpace(ts.ReadFile(args[0])))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

func poll(ts *testscript.TestScript, pattern string, read func() string) []string {
	wanted, err := regexp.Compile("(?m)" + pattern)
	ts.Check(err)
	for began := time.Now(); time.Since(began) < patience; time.Sleep(min(time.Second, 10*time.Millisecond+time.Since(began)/4)) {
		if match := wanted.FindStringSubmatch(read()); match != nil {
			return match
		}
	}
	fail(ts, "no match for %#q", pattern)
	return nil
}

// fail ends the script, and shows what its background programs have printed.
func fail(ts *testscript.TestScript, format string, args ...any) {
	for _, name := range slices.Sorted(maps.Keys(stageOf(ts).processes)) {
		for _, file := range []string{name + ".out", name + ".err"} {
			ts.Logf("[%s]\n%.4000s", file, ts.ReadFile(file))
		}
	}
	ts.Fatalf(format, args...)
}
