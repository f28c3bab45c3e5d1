//go:build system

package main

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/roomlink/roomlink/system/cli/script"
)

// These scripts need tmux, or the real signal-server.
func TestSystem(t *testing.T) {
	server := filepath.Join(t.TempDir(), "signal-server")
	if output, err := exec.Command("go", "build", "-o", server, "../signal-server").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	script.Run(t, "testdata/system", "SIGNAL_SERVER="+server, "ROOMLINK_LOOPBACK=true", "LANG=C.UTF-8")
}
