// Package commands builds this module's commands for the tests that run them.
package commands

import (
	"fmt"
	"os"
	"os/exec"
)

// Main is a TestMain's last call. It builds the named commands, puts them first on
// the PATH, and exits with the status that run returns.
func Main(run func() int, names ...string) {
	status, err := withBuilt(run, names)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(status)
}

func withBuilt(run func() int, names []string) (int, error) {
	dir, err := os.MkdirTemp("", "roomlink-commands")
	if err != nil {
		return 1, err
	}
	defer os.RemoveAll(dir)
	build := exec.Command("go", "build", "-o", dir)
	for _, name := range names {
		build.Args = append(build.Args, "github.com/roomlink/roomlink/cmd/"+name)
	}
	if output, err := build.CombinedOutput(); err != nil {
		return 1, fmt.Errorf("%w\n%s", err, output)
	}
	if err := os.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
		return 1, err
	}
	return run(), nil
}
