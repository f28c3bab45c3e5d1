package simnet

import (
	"io"
	"net"
	"time"

	"github.com/pion/transport/v5"
)

// This file holds what pion's socket interfaces ask for beyond those of package
// net. Socket options are accepted and change nothing.

// dialUDP takes mu itself.
func (h *Host) dialUDP(network, local, remote string) (transport.UDPConn, error) {
	dst, err := h.resolveUnlocked("udp", network, remote)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	c, err := h.openPacketConn(network, local, dst)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *packetConn) RemoteAddr() net.Addr {
	if !c.remote.IsValid() {
		return nil
	}
	return net.UDPAddrFromAddrPort(c.remote)
}

func (c *packetConn) Read(p []byte) (int, error) {
	n, _, err := c.ReadFromUDPAddrPort(p)
	return n, err
}

func (c *packetConn) ReadFromUDP(p []byte) (int, *net.UDPAddr, error) {
	n, addr, err := c.ReadFrom(p)
	src, _ := addr.(*net.UDPAddr)
	return n, src, err
}

func (c *packetConn) ReadMsgUDP(p, _ []byte) (n, oobn, flags int, src *net.UDPAddr, err error) {
	n, src, err = c.ReadFromUDP(p)
	return n, 0, 0, src, err
}

func (c *packetConn) Write(p []byte) (int, error) { return c.WriteToUDPAddrPort(p, c.remote) }

func (c *packetConn) WriteToUDP(p []byte, dst *net.UDPAddr) (int, error) { return c.WriteTo(p, dst) }

func (c *packetConn) WriteMsgUDP(p, _ []byte, dst *net.UDPAddr) (n, oobn int, err error) {
	if dst == nil {
		n, err = c.Write(p)
	} else {
		n, err = c.WriteTo(p, dst)
	}
	return n, 0, err
}

func (*packetConn) SetReadBuffer(int) error  { return nil }
func (*packetConn) SetWriteBuffer(int) error { return nil }

func (l *listener) AcceptTCP() (transport.TCPConn, error) {
	s, err := l.acceptStream()
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *stream) ReadFrom(r io.Reader) (int64, error) { return io.Copy(struct{ io.Writer }{s}, r) }

func (*stream) CloseRead() error                       { return transport.ErrNotSupported }
func (*stream) SetLinger(int) error                    { return nil }
func (*stream) SetKeepAlive(bool) error                { return nil }
func (*stream) SetKeepAlivePeriod(time.Duration) error { return nil }
func (*stream) SetNoDelay(bool) error                  { return nil }
func (*stream) SetReadBuffer(int) error                { return nil }
func (*stream) SetWriteBuffer(int) error               { return nil }
