package endpoint

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
)

const (
	// maxDatagram is above any path's MTU.
	maxDatagram     = 2048
	maxReadFailures = 1000
	// socketBuffer absorbs a burst of one SCTP window while the reader is busy.
	socketBuffer = 4 << 20
)

// socket is a packet connection that takes netip addresses.
type socket struct {
	net.PacketConn
	bound netip.AddrPort
	udp   udpConn // nil if the stack's connections lack these methods
	// segments says that the kernel cuts a train into datagrams.
	segments atomic.Bool
}

// udpConn has the methods of *net.UDPConn that do not allocate.
type udpConn interface {
	ReadFromUDPAddrPort([]byte) (int, netip.AddrPort, error)
	WriteToUDPAddrPort([]byte, netip.AddrPort) (int, error)
}

func newSocket(conn net.PacketConn, addr netip.Addr) *socket {
	udp, _ := conn.(udpConn)
	s := &socket{PacketConn: conn, udp: udp, bound: netip.AddrPortFrom(addr, addrPortOf(conn.LocalAddr()).Port())}
	if system, ok := conn.(*net.UDPConn); ok {
		s.segments.Store(canSegment(system))
		// The system caps these at its own limit, and a smaller buffer only costs speed.
		_, _ = system.SetReadBuffer(socketBuffer), system.SetWriteBuffer(socketBuffer)
	}
	return s
}

// Receive reads on after a passing error, as Windows gives for an oversized datagram.
func (s *socket) Receive(buffer []byte) (n int, from netip.AddrPort, err error) {
	for range maxReadFailures {
		if n, from, err = s.readFrom(buffer); err == nil || errors.Is(err, net.ErrClosed) {
			break
		}
	}
	return n, from, err
}

func (s *socket) readFrom(buffer []byte) (int, netip.AddrPort, error) {
	if s.udp != nil {
		n, from, err := s.udp.ReadFromUDPAddrPort(buffer)
		return n, unmapped(from), err
	}
	n, from, err := s.ReadFrom(buffer)
	return n, addrPortOf(from), err
}

// Send ignores errors: to ICE, an unroutable address is one more lost packet.
func (s *socket) Send(packet []byte, to netip.AddrPort) {
	if s.udp != nil {
		_, _ = s.udp.WriteToUDPAddrPort(packet, to)
	} else {
		_, _ = s.WriteTo(packet, net.UDPAddrFromAddrPort(to))
	}
}

// sendSegments sends packets of segment bytes each. Some network devices refuse
// that, and get single packets from then on.
func (s *socket) sendSegments(packets []byte, segment int, to netip.AddrPort) {
	if system, ok := s.PacketConn.(*net.UDPConn); ok && len(packets) > segment {
		if !errors.Is(writeSegments(system, packets, segment, to), errors.ErrUnsupported) {
			return // Any other error is a loss, as in Send.
		}
		s.segments.Store(false)
	}
	for packet := range slices.Chunk(packets, segment) {
		s.Send(packet, to)
	}
}

func addrPortOf(addr net.Addr) netip.AddrPort {
	udp, _ := addr.(*net.UDPAddr)
	return unmapped(udp.AddrPort())
}

func unmapped(addr netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}
