package simnet

import (
	"net"
	"net/netip"
	"slices"
	"syscall"
)

const (
	firstEphemeralPort = 32768
	ephemeralPorts     = 1<<16 - firstEphemeralPort
)

// binding is the addresses that a socket receives on.
type binding struct {
	local    netip.AddrPort
	versions ipVersions
}

func (b binding) bound() binding { return b }

func (b binding) covers(addr netip.Addr) bool {
	return b.local.Addr() == addr || b.local.Addr().IsUnspecified() && b.versions.has(addr)
}

// portTable holds one host's bound sockets of one protocol.
type portTable[S interface {
	comparable
	bound() binding
}] struct {
	byPort map[uint16][]S
	issued int
}

// claim checks that h may bind to address, and picks the port if that is zero.
// As in package net, a wildcard of either version covers both unless network
// names one.
func (t *portTable[S]) claim(h *Host, protocol, network, address string) (binding, error) {
	if h.net.closed {
		return binding{}, net.ErrClosed
	}
	local, versions, err := h.resolve(protocol, network, address)
	if err != nil {
		return binding{}, err
	}
	addr, port := local.Addr(), local.Port()
	switch {
	case addr.IsUnspecified():
		addr = versions.wildcard()
	case h.owns(addr):
		versions = versionOf(addr)
	default:
		return binding{}, syscall.EADDRNOTAVAIL
	}
	if port == 0 {
		if port, err = t.freePort(); err != nil {
			return binding{}, err
		}
	}
	wanted := binding{netip.AddrPortFrom(addr, port), versions}
	for _, socket := range t.byPort[port] {
		other := socket.bound()
		if other.versions&versions != 0 && (other.local == wanted.local || other.local.Addr().IsUnspecified() || addr.IsUnspecified()) {
			return binding{}, syscall.EADDRINUSE
		}
	}
	return wanted, nil
}

// freePort hands out ports in sequence, so that runs repeat.
func (t *portTable[S]) freePort() (uint16, error) {
	for range ephemeralPorts {
		port := uint16(firstEphemeralPort + t.issued%ephemeralPorts) //nolint:gosec // The sum is below 1<<16.
		t.issued++
		if len(t.byPort[port]) == 0 {
			return port, nil
		}
	}
	return 0, syscall.EADDRINUSE
}

func (t *portTable[S]) add(socket S) {
	if t.byPort == nil {
		t.byPort = make(map[uint16][]S)
	}
	port := socket.bound().local.Port()
	t.byPort[port] = append(t.byPort[port], socket)
}

func (t *portTable[S]) remove(socket S) {
	port := socket.bound().local.Port()
	t.byPort[port] = slices.DeleteFunc(t.byPort[port], func(s S) bool { return s == socket })
	if len(t.byPort[port]) == 0 {
		delete(t.byPort, port)
	}
}

// find returns the socket that receives what is sent to dst, or the zero S.
func (t *portTable[S]) find(dst netip.AddrPort) (none S) {
	for _, socket := range t.byPort[dst.Port()] {
		if socket.bound().covers(dst.Addr()) {
			return socket
		}
	}
	return none
}

func (t *portTable[S]) all() (sockets []S) {
	for _, onPort := range t.byPort {
		sockets = append(sockets, onPort...)
	}
	return sockets
}
