// Package cli tests the built commands together, as separate processes.
package cli

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/roomlink/roomlink/system/cli/script"
)

func TestMain(m *testing.M) {
	status, err := withCommands(m.Run)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(status)
}

// withCommands builds the commands, and has them on the PATH during run.
func withCommands(run func() int) (int, error) {
	dir, err := os.MkdirTemp("", "roomlink-commands")
	if err != nil {
		return 1, err
	}
	defer os.RemoveAll(dir)
	build := exec.Command("go", "build", "-o", dir, "../../cmd/demo-peer", "../../cmd/signal-server")
	if output, err := build.CombinedOutput(); err != nil {
		return 1, fmt.Errorf("%w\n%s", err, output)
	}
	if err := os.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
		return 1, err
	}
	return run(), nil
}

func TestProcesses(t *testing.T) { script.Run(t, "testdata/processes", "ROOMLINK_LOOPBACK=true") }
