package simnet

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
)

const (
	maxDatagramBytes = 65507
	// receiveBufferBytes bounds a socket's unread datagrams, each of which counts
	// for bookkeepingBytes more than its payload.
	receiveBufferBytes = 2 << 20
	bookkeepingBytes   = 256
	// maxFlows bounds the destinations whose random state a socket remembers.
	maxFlows = 1 << 14
)

// packetConn is a UDP socket.
type packetConn struct {
	binding
	host   *Host
	remote netip.AddrPort // set if the socket is connected

	closed           bool
	queue            fifo[*datagram]
	queuedBytes      int
	readers, writers waiter
	flows            map[netip.AddrPort]*flow
}

// ListenPacket opens a UDP socket, which also has net.UDPConn's
// ReadFromUDPAddrPort and WriteToUDPAddrPort. As there, a wildcard socket on
// network "udp" is dual-stack, and reports IPv4 senders in mapped form.
func (h *Host) ListenPacket(_ context.Context, network, address string) (net.PacketConn, error) {
	c, err := h.openPacketConn(network, address, netip.AddrPort{})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// openPacketConn takes mu itself.
func (h *Host) openPacketConn(network, address string, remote netip.AddrPort) (*packetConn, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	bound, err := h.packetConns.claim(h, "udp", network, address)
	if err == nil && remote.IsValid() {
		var src netip.Addr
		src, _, err = h.route(bound.local.Addr(), remote.Addr())
		bound = binding{netip.AddrPortFrom(src, bound.local.Port()), versionOf(src)}
	}
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Err: err}
	}
	c := &packetConn{binding: bound, host: h, remote: remote, flows: make(map[netip.AddrPort]*flow)}
	c.readers.changed.L, c.writers.changed.L = &h.net.mu, &h.net.mu
	h.packetConns.add(c)
	return c, nil
}

func (c *packetConn) flowTo(to *Host, dst netip.AddrPort) *flow {
	f := c.flows[dst]
	if f == nil {
		if len(c.flows) == maxFlows {
			clear(c.flows)
		}
		f = c.host.net.newFlow(c.host, to, c.local.Port(), dst.Port())
		c.flows[dst] = f
	}
	return f
}

// enqueue reports whether the socket took d.
func (c *packetConn) enqueue(d *datagram) bool {
	size := len(d.payload) + bookkeepingBytes
	if c.queuedBytes+size > receiveBufferBytes || c.remote.IsValid() && c.remote != d.src {
		return false
	}
	c.queuedBytes += size
	c.queue.push(d)
	c.readers.changed.Signal()
	return true
}

func (c *packetConn) ReadFromUDPAddrPort(p []byte) (int, netip.AddrPort, error) {
	c.host.net.mu.Lock()
	defer c.host.net.mu.Unlock()
	for {
		switch {
		case c.closed:
			return 0, netip.AddrPort{}, c.failure("read", net.ErrClosed)
		case c.readers.expired():
			return 0, netip.AddrPort{}, c.failure("read", os.ErrDeadlineExceeded)
		case c.queue.len() > 0:
			d := c.queue.pop()
			c.queuedBytes -= len(d.payload) + bookkeepingBytes
			n, src := copy(p, d.payload), d.src
			d.recycle()
			if c.versions == dualStack {
				src = netip.AddrPortFrom(netip.AddrFrom16(src.Addr().As16()), src.Port())
			}
			return n, src, nil
		}
		c.readers.wait()
	}
}

func (c *packetConn) WriteToUDPAddrPort(p []byte, dst netip.AddrPort) (int, error) {
	dst = netip.AddrPortFrom(dst.Addr().Unmap(), dst.Port())
	c.host.net.mu.Lock()
	defer c.host.net.mu.Unlock()
	var err error
	switch {
	case c.closed:
		err = net.ErrClosed
	case c.writers.expired():
		err = os.ErrDeadlineExceeded
	case !dst.IsValid():
		err = syscall.EDESTADDRREQ
	case !c.versions.has(dst.Addr()):
		err = syscall.EAFNOSUPPORT
	case len(p) > maxDatagramBytes:
		err = syscall.EMSGSIZE
	default:
		err = c.send(p, dst)
	}
	if err != nil {
		return 0, c.failure("write", err)
	}
	return len(p), nil
}

func (c *packetConn) ReadFrom(p []byte) (int, net.Addr, error) {
	n, src, err := c.ReadFromUDPAddrPort(p)
	if err != nil {
		return 0, nil, err
	}
	return n, net.UDPAddrFromAddrPort(src), nil
}

func (c *packetConn) WriteTo(p []byte, addr net.Addr) (int, error) {
	dst, ok := addr.(*net.UDPAddr)
	if !ok {
		return 0, c.failure("write", syscall.EINVAL)
	}
	return c.WriteToUDPAddrPort(p, dst.AddrPort())
}

func (c *packetConn) Close() error {
	c.host.net.mu.Lock()
	defer c.host.net.mu.Unlock()
	if c.closed {
		return c.failure("close", net.ErrClosed)
	}
	c.release()
	return nil
}

func (c *packetConn) release() {
	c.closed, c.queue = true, fifo[*datagram]{}
	c.host.packetConns.remove(c)
	c.readers.changed.Broadcast()
}

func (c *packetConn) LocalAddr() net.Addr                { return net.UDPAddrFromAddrPort(c.local) }
func (c *packetConn) SetReadDeadline(t time.Time) error  { return c.readers.setDeadline(t) }
func (c *packetConn) SetWriteDeadline(t time.Time) error { return c.writers.setDeadline(t) }

func (c *packetConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *packetConn) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: "udp", Source: c.LocalAddr(), Err: err}
}
