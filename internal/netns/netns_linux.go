// Package netns gives system tests machines of their own, as Linux network
// namespaces that are wired only to each other. It needs root and iproute2.
//
//	lan := netns.New(t)
//	a, b := netns.New(t), netns.New(t)
//	lan.Switch(a.Port("eth0", "192.168.7.1/24"), b.Port("eth0", "192.168.7.2/24"))
//	server := a.Command(program, "--listen", "192.168.7.1:80")
package netns

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// Namespace is one machine. Its methods fail the test that made it.
type Namespace struct {
	tb   testing.TB
	name string
}

// New makes a machine that has only loopback. The test's cleanup deletes it.
func New(tb testing.TB) *Namespace {
	tb.Helper()
	n := &Namespace{tb, "roomlink-" + strings.ToLower(rand.Text()[:10])}
	n.output(exec.Command("ip", "netns", "add", n.name))
	tb.Cleanup(func() { n.output(exec.Command("ip", "netns", "delete", n.name)) })
	n.IP("link set lo up")
	return n
}

// Name returns the name that "ip netns exec" takes.
func (n *Namespace) Name() string { return n.name }

// Command prepares a program to run on the machine. The process is the program's
// own, so signals reach it. It is killed when the test or its process ends.
func (n *Namespace) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(n.tb.Context(), "ip", append([]string{"netns", "exec", n.name, program}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Run runs a program on the machine to its end, and returns what it printed.
func (n *Namespace) Run(program string, args ...string) string {
	n.tb.Helper()
	return n.output(n.Command(program, args...))
}

// Feed is Run with standard input, as for "nft -f -".
func (n *Namespace) Feed(input, program string, args ...string) string {
	n.tb.Helper()
	cmd := n.Command(program, args...)
	cmd.Stdin = strings.NewReader(input)
	return n.output(cmd)
}

// IP runs commands of ip(8) on the machine, as in "route add default via 10.0.0.1".
func (n *Namespace) IP(commands ...string) {
	n.tb.Helper()
	n.Feed(strings.Join(commands, "\n")+"\n", "ip", "-batch", "-")
}

// Sysctl sets one of the machine's network settings, such as "net.ipv4.ip_forward".
func (n *Namespace) Sysctl(name, value string) {
	n.tb.Helper()
	n.Feed(value, "tee", "/proc/sys/"+strings.ReplaceAll(name, ".", "/"))
}

func (n *Namespace) output(cmd *exec.Cmd) string {
	n.tb.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		n.tb.Fatalf("%v: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// Port is an interface that Connect or Switch will make.
type Port struct {
	machine  *Namespace
	name     string
	prefixes []string
}

// Port names an interface of the machine, and its addresses, as in "10.0.0.2/24".
func (n *Namespace) Port(name string, prefixes ...string) Port { return Port{n, name, prefixes} }

// Connect runs a cable between two machines.
func Connect(a, b Port) {
	a.machine.tb.Helper()
	a.machine.IP(fmt.Sprintf("link add name %s type veth peer name %s netns %s", a.name, b.name, b.machine.name))
	a.up()
	b.up()
}

// Switch makes the machine a switch between ports of other machines. Call it once.
func (n *Namespace) Switch(ports ...Port) {
	n.tb.Helper()
	n.IP("link add name switch type bridge mcast_snooping 0", "link set switch up")
	for i, port := range ports {
		socket := n.Port(fmt.Sprint("port", i))
		Connect(socket, port)
		n.IP("link set " + socket.name + " master switch")
	}
}

func (p Port) up() {
	p.machine.tb.Helper()
	var commands []string
	for _, prefix := range p.prefixes {
		command := fmt.Sprintf("address add %s dev %s", prefix, p.name)
		if strings.Contains(prefix, ":") {
			command += " nodad" // Or the address is unusable for its first second.
		}
		commands = append(commands, command)
	}
	p.machine.IP(append(commands, "link set "+p.name+" up")...)
}
