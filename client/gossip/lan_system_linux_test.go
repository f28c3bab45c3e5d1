//go:build system

package gossip

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
)

const namespaceVariable = "GOSSIP_TEST_IN_NAMESPACE"

// The test runs itself again in a new network namespace, so that no multicast
// reaches a real network. It needs ip, and root or user namespaces.
func TestLANDiscovery(t *testing.T) {
	if os.Getenv(namespaceVariable) == "" {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestLANDiscovery$", "-test.v")
		cmd.Env = append(os.Environ(), namespaceVariable+"=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		if os.Geteuid() != 0 {
			cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
			cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		}
		if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: TestLANDiscovery") {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	makeLAN(t)
	room := wire.NewRoomID()
	host := hostRoom(t, start(t, Config{LAN: true}), room)
	aloof := start(t, Config{})
	guest := join(t, start(t, Config{LAN: true}), room)
	if rooms := list(t, guest.node); len(rooms) != 1 || rooms[0].Room != room {
		t.Fatalf("rooms = %+v", rooms)
	}
	guest.call(host)
	if !guest.node.Private() {
		t.Error("a node on a LAN is not private")
	}
	if _, err := aloof.Rooms(t.Context()); !errors.Is(err, ErrNoPeers) {
		t.Errorf("a node without LAN: error = %v", err)
	}
}

func makeLAN(t *testing.T) {
	interfaces, err := net.Interfaces()
	check(t, err)
	for _, found := range interfaces {
		if found.Flags&net.FlagUp != 0 {
			t.Fatalf("%s is up, so this is not a new network namespace", found.Name)
		}
	}
	cmd := exec.CommandContext(t.Context(), "ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(`link set lo up
link add lan0 type veth peer name lan1
address add 192.168.77.1/24 dev lan0
address add 192.168.77.2/24 dev lan1
link set lan0 up
link set lan1 up
`)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("ip: %v\n%s", err, output)
	}
}
