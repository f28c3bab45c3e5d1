//go:build system

package packaging

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/roomlink/roomlink/internal/netns"
)

const (
	module  = "github.com/roomlink/roomlink"
	version = "v0.0.1"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell runs programs in a directory, with variables added to the environment.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

// checkout builds as a release does, so that all tests share one build cache.
func checkout(t *testing.T) shell {
	root, err := filepath.Abs("../..")
	check(t, err)
	return shell{t, root, []string{"CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-trimpath -modcacherw -buildvcs=false"}}
}

func (s shell) in(dir string) shell { return shell{s.t, dir, s.env} }

func (s shell) with(env ...string) shell { return shell{s.t, s.dir, slices.Concat(s.env, env)} }

func (s shell) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	return cmd
}

// run returns the standard output of a program that must succeed.
func (s shell) run(program string, args ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	cmd := s.command(program, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", cmd, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// tryCommands checks the two commands in bin. It returns a machine without a
// network, and the URL of the signal-server that runs there.
func tryCommands(t *testing.T, bin string) (machine *netns.Namespace, url string) {
	machine = netns.New(t)
	for _, command := range []string{"demo-peer", "signal-server"} {
		if got := strings.TrimSpace(machine.Run(filepath.Join(bin, command), "--version")); got != command+" "+version {
			t.Errorf("--version prints %q", got)
		}
	}
	server := machine.Command(filepath.Join(bin, "signal-server"), "--listen", "127.0.0.1:0")
	output, err := server.StdoutPipe()
	check(t, err)
	check(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	ready, err := bufio.NewReader(output).ReadString('\n')
	check(t, err)
	url = regexp.MustCompile(`ws://\S+`).FindString(ready)

	summary := machine.Run(filepath.Join(bin, "demo-peer"), "bots", "-n", "2", "--for", "1s", "--server", url, "--json")
	if !regexp.MustCompile(`"event":"summary".*"received":[1-9]\d*,"lost":0`).MatchString(summary) {
		t.Errorf("the bots print %s", summary)
	}
	return machine, url
}
