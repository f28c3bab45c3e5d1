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
//	expand FILE NEW                    copy a file, with variables replaced
//	unescape FILE                      replace a Go string literal with its value
//
// Programs that are still running are killed when the script ends.
package script

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// patience bounds every wait. It only matters to a script that fails.
const patience = time.Minute

// Run runs each script in dir as a parallel subtest, with variables (NAME=value)
// added to its environment.
func Run(t *testing.T, dir string, variables ...string) {
	testscript.Run(t, testscript.Params{
		Dir: dir, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, variables...)
			env.Values[stageKey{}] = &stage{env: env.Vars, processes: map[string]*process{}}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"start": command(2, start), "tell": command(2, tell), "await": command(2, await),
			"finish": command(2, finish), "interrupt": command(2, interrupt), "crash": command(1, crash),
			"status": command(2, status), "eventually": command(2, eventually),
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

type process struct {
	cmd    *exec.Cmd
	input  io.Writer
	exited chan struct{}
}

func find(ts *testscript.TestScript, name string) *process {
	p := ts.Value(stageKey{}).(*stage).processes[name]
	if p == nil {
		ts.Fatalf("%s was not started", name)
	}
	return p
}

func start(ts *testscript.TestScript, args []string) {
	name, args, s := args[0], args[1:], ts.Value(stageKey{}).(*stage)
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
	for began := time.Now(); time.Since(began) < patience; time.Sleep(10*time.Millisecond + time.Since(began)/4) {
		if match := wanted.FindStringSubmatch(read()); match != nil {
			return match
		}
	}
	fail(ts, "no match for %#q", pattern)
	return nil
}

// fail ends the script, and shows what its background programs have printed.
func fail(ts *testscript.TestScript, format string, args ...any) {
	files, _ := filepath.Glob(ts.MkAbs("*.[oe][ur][tr]"))
	for _, file := range files {
		ts.Logf("[%s]\n%.4000s", filepath.Base(file), ts.ReadFile(file))
	}
	ts.Fatalf(format, args...)
}
