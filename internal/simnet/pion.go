package simnet

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/pion/transport/v5"
)

// PionNet returns the host as pion's ICE agent and TURN server want it.
// Streams always leave from an address and port of the host's choosing.
//
// In a synctest bubble, set DisableCloseByDTLS, and close no peer connection at
// the very instant that the other end's close arrives. pion may then wait on a
// timer under a contended mutex, which stops the bubble's clock.
func (h *Host) PionNet() transport.Net { return pionNet{h} }

type pionNet struct{ host *Host }

func (p pionNet) ListenPacket(network, address string) (net.PacketConn, error) {
	return p.host.ListenPacket(context.Background(), network, address)
}

func (p pionNet) ListenUDP(network string, local *net.UDPAddr) (transport.UDPConn, error) {
	c, err := p.host.openPacketConn(network, addressOf(local), netip.AddrPort{})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (p pionNet) ListenTCP(network string, local *net.TCPAddr) (transport.TCPListener, error) {
	l, err := p.host.openListener(network, addressOf(local))
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (p pionNet) Dial(network, address string) (net.Conn, error) {
	return p.host.DialContext(context.Background(), network, address)
}

func (p pionNet) DialUDP(network string, local, remote *net.UDPAddr) (transport.UDPConn, error) {
	return p.host.dialUDP(network, addressOf(local), addressOf(remote))
}

func (p pionNet) DialTCP(network string, _, remote *net.TCPAddr) (transport.TCPConn, error) {
	s, err := p.host.dialStream(context.Background(), network, addressOf(remote))
	if err != nil {
		return nil, err
	}
	return s, nil
}

func addressOf[A *net.UDPAddr | *net.TCPAddr](addr A) string {
	if addr == nil {
		return ""
	}
	return fmt.Sprint(addr)
}

func (p pionNet) ResolveIPAddr(network, name string) (*net.IPAddr, error) {
	found, err := p.host.LookupNetIP(context.Background(), network, name)
	if err != nil {
		return nil, err
	}
	return &net.IPAddr{IP: found[0].AsSlice()}, nil
}

func (p pionNet) ResolveUDPAddr(network, address string) (*net.UDPAddr, error) {
	found, err := p.host.resolveUnlocked("udp", network, address)
	if err != nil {
		return nil, err
	}
	return net.UDPAddrFromAddrPort(found), nil
}

func (p pionNet) ResolveTCPAddr(network, address string) (*net.TCPAddr, error) {
	found, err := p.host.resolveUnlocked("tcp", network, address)
	if err != nil {
		return nil, err
	}
	return net.TCPAddrFromAddrPort(found), nil
}

func (p pionNet) Interfaces() ([]*transport.Interface, error) {
	own, err := p.host.Interfaces()
	all := make([]*transport.Interface, len(own))
	for i, found := range own {
		flags := net.FlagUp | net.FlagRunning
		if found.Addrs[0].IsLoopback() {
			flags |= net.FlagLoopback
		}
		all[i] = transport.NewInterface(net.Interface{Index: i + 1, MTU: 1500, Name: found.Name, Flags: flags})
		for _, addr := range found.Addrs {
			all[i].AddAddress(&net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(addr.BitLen(), addr.BitLen())})
		}
	}
	return all, err
}

func (p pionNet) InterfaceByIndex(index int) (*transport.Interface, error) {
	return p.findInterface(func(i *transport.Interface) bool { return i.Index == index })
}

func (p pionNet) InterfaceByName(name string) (*transport.Interface, error) {
	return p.findInterface(func(i *transport.Interface) bool { return i.Name == name })
}

func (p pionNet) findInterface(matches func(*transport.Interface) bool) (*transport.Interface, error) {
	all, err := p.Interfaces()
	if err != nil {
		return nil, err
	}
	for _, candidate := range all {
		if matches(candidate) {
			return candidate, nil
		}
	}
	return nil, transport.ErrInterfaceNotFound
}

func (p pionNet) CreateDialer(*net.Dialer) transport.Dialer { return p }

func (p pionNet) CreateListenConfig(*net.ListenConfig) transport.ListenConfig {
	return pionListenConfig{p.host}
}

type pionListenConfig struct{ *Host }

func (c pionListenConfig) Listen(_ context.Context, network, address string) (net.Listener, error) {
	return c.Host.Listen(network, address)
}
