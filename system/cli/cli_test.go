// Package cli tests the built commands together, as separate processes.
package cli

import (
	"testing"

	"github.com/roomlink/roomlink/system/cli/commands"
	"github.com/roomlink/roomlink/system/cli/script"
)

func TestMain(m *testing.M) { commands.Main(m.Run, "demo-peer", "signal-server") }

func TestProcesses(t *testing.T) { script.Run(t, "testdata/processes", "ROOMLINK_LOOPBACK=true") }
