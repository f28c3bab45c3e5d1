//go:build system

package cli

import (
	"testing"

	"github.com/roomlink/roomlink/internal/netns"
	"github.com/roomlink/roomlink/system/cli/script"
)

// These scripts run the commands with their defaults, on machines that are wired
// only to each other, and in tmux.
func TestSystem(t *testing.T) {
	a, b, alone, public := netns.New(t), netns.New(t), netns.New(t), netns.New(t)
	netns.New(t).Switch(a.Port("eth0", "10.7.0.1/24"), b.Port("eth0", "10.7.0.2/24"))
	// A's first address is one that B has no route to.
	netns.Connect(a.Port("eth1", "192.168.7.1/24"), public.Port("eth0", "203.0.113.7/24"))
	script.Run(t, "testdata/system", "A="+a.Name(), "B="+b.Name(), "ALONE="+alone.Name(), "PUBLIC="+public.Name(), "LANG=C.UTF-8")
}
