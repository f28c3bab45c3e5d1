package roomtest

import (
	"net"
	"net/netip"
	"time"

	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/network"
)

// NAT is what stands between a machine's IPv4 address and the network.
type NAT = simnet.NAT

// The kinds of NAT.
const (
	// Open is a public address.
	Open = simnet.Open
	// FullCone lets anyone send to a port that the machine has sent from.
	FullCone = simnet.FullCone
	// PortRestricted, like most home routers, lets in only replies.
	PortRestricted = simnet.PortRestricted
	// Symmetric also takes a new port for each destination.
	Symmetric = simnet.Symmetric
	// UDPBlocked passes TCP alone.
	UDPBlocked = simnet.UDPBlocked
)

// MachineConfig describes a machine. The zero value has a public IPv4 address.
type MachineConfig struct {
	// Name, if set, resolves to the machine.
	Name string
	NAT  NAT
	// IPv6 adds an IPv6 address, and NoIPv4 leaves only that.
	IPv6, NoIPv4 bool
	// LoopbackOnly leaves the machine without a network.
	LoopbackOnly bool
	// ClockSkew is added to the machine's wall clock.
	ClockSkew time.Duration
}

// Machine is one computer in a World.
type Machine struct {
	host *simnet.Host
}

// Machine adds a machine with nothing running on it.
func (w *World) Machine(config MachineConfig) *Machine {
	return &Machine{w.network.AddHost(simnet.HostConfig{
		Name: config.Name, NAT: config.NAT, IPv6: config.IPv6, NoIPv4: config.NoIPv4,
		LoopbackOnly: config.LoopbackOnly, ClockSkew: config.ClockSkew,
	})}
}

// Network returns the settings that put a client, or a gossip node, on the machine.
func (m *Machine) Network() network.Config {
	// The world's addresses count as public, and its servers speak plaintext.
	return network.Config{Stack: m.host, AllowPublicPlaintext: true}
}

// Listen opens a TCP listener on the machine, as for a server of the test's own.
func (m *Machine) Listen(address string) (net.Listener, error) { return m.host.Listen("tcp", address) }

// Addr returns the address that others see.
func (m *Machine) Addr() netip.Addr { return m.host.PublicAddr() }

// ChangeAddress moves the machine to another network. Its TCP connections go silent.
func (m *Machine) ChangeAddress() { m.host.ChangeAddress() }

// SetOffline unplugs the machine, or plugs it back in. To others, a machine that
// stays unplugged has crashed.
func (m *Machine) SetOffline(offline bool) { m.host.SetOffline(offline) }

// CutStreams ends the machine's TCP connections as a proxy might: with a reset,
// or in silence.
func (m *Machine) CutStreams(silently bool) { m.host.CutStreams(silently) }

// OpenSockets counts the machine's sockets that are not closed.
func (m *Machine) OpenSockets() int { return m.host.OpenSockets() }
