package endpoint

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// canSegment reports whether the kernel knows UDP_SEGMENT. One that does not
// would ignore it, and send a whole train as one datagram.
func canSegment(conn *net.UDPConn) bool {
	return onDescriptor(conn, func(fd int) error {
		_, err := unix.GetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_SEGMENT)
		return err
	})
}

func writeSegments(conn *net.UDPConn, packets []byte, segment int, to netip.AddrPort) error {
	header := unix.Cmsghdr{Level: unix.IPPROTO_UDP, Type: unix.UDP_SEGMENT}
	header.SetLen(unix.CmsgLen(2))
	control, err := binary.Append(make([]byte, 0, unix.CmsgSpace(2)), binary.NativeEndian, header)
	if err == nil {
		control = binary.NativeEndian.AppendUint16(control, uint16(segment))
		_, _, err = conn.WriteMsgUDPAddrPort(packets, control[:cap(control)], to)
	}
	// A device without checksum offload, or a path with a small MTU.
	if errors.Is(err, unix.EIO) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EMSGSIZE) {
		return errors.ErrUnsupported
	}
	return err
}

// receiveTrains has the kernel join back-to-back datagrams, and hands each to take
// until the socket closes. It reports false at once if the kernel cannot.
func (s *socket) receiveTrains(take func(packet []byte, from netip.AddrPort)) bool {
	conn, ok := s.PacketConn.(*net.UDPConn)
	if !ok || !onDescriptor(conn, func(fd int) error { return unix.SetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_GRO, 1) }) {
		return false
	}
	buffer, control := make([]byte, 64<<10), make([]byte, unix.CmsgSpace(4))
	for failures := 0; failures < maxReadFailures; failures++ {
		n, controlBytes, _, from, err := conn.ReadMsgUDPAddrPort(buffer, control)
		if errors.Is(err, net.ErrClosed) {
			break
		} else if err != nil {
			continue
		}
		segment := n
		if controlBytes >= unix.CmsgLen(4) { // No other control message was asked for.
			segment = int(binary.NativeEndian.Uint32(control[unix.CmsgLen(0):]))
		}
		for packet := range slices.Chunk(buffer[:n], max(segment, 1)) {
			take(packet[:min(len(packet), maxDatagram)], unmapped(from))
		}
		failures = 0
	}
	return true
}

// onDescriptor reports whether call succeeded.
func onDescriptor(conn *net.UDPConn, call func(fd int) error) (ok bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { ok = call(int(fd)) == nil })
	}
	return ok
}
