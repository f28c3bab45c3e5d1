//go:build system

package netns

import (
	"strings"
	"testing"
)

func TestMachinesSeeOnlyTheirOwnPorts(t *testing.T) {
	a, b, alone := New(t), New(t), New(t)
	New(t).Switch(a.Port("eth0", "192.168.7.1/24", "fd07::1/64"), b.Port("eth0", "192.168.7.2/24"))
	if got := a.Run("ip", "-brief", "address"); !strings.Contains(got, "192.168.7.1/24 fd07::1/64") || strings.Contains(got, "192.168.7.2") {
		t.Errorf("a has:\n%s", got)
	}
	if got := alone.Run("ip", "route", "show", "table", "main"); got != "" {
		t.Errorf("a new machine has routes:\n%s", got)
	}
	a.Sysctl("net.ipv4.ip_default_ttl", "33")
	const setting = "/proc/sys/net/ipv4/ip_default_ttl"
	if set, other := a.Run("cat", setting), b.Run("cat", setting); set != "33\n" || other == set {
		t.Errorf("ttl = %q on a and %q on b", set, other)
	}
}
