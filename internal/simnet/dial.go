package simnet

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"
)

// connectTimeout is when an unanswered dial gives up, about as on Linux.
const connectTimeout = 2 * time.Minute

// DialContext opens a stream in one round trip, which is also how long a
// closed port takes to answer ECONNREFUSED. The listener gets its end half a
// round trip later. On a "udp" network it opens a connected packet socket.
func (h *Host) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if strings.HasPrefix(network, "udp") {
		return h.dialUDP(network, "", address)
	}
	s, err := h.dialStream(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// dialStream takes mu itself.
func (h *Host) dialStream(ctx context.Context, network, address string) (*stream, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	s, err := h.startDial(network, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	defer context.AfterFunc(ctx, s.readers.interrupt)()
	if ctx.Err() == nil {
		s.send(syn, nil)
	}
	s.readers.deadline = time.Now().Add(connectTimeout)
	for err == nil {
		switch {
		case s.closed:
			err = net.ErrClosed
		case s.established:
			s.readers.deadline = time.Time{}
			return s, nil
		case s.broken != nil:
			err = syscall.ECONNREFUSED
		case ctx.Err() != nil:
			err = ctx.Err()
		case s.readers.expired():
			err = syscall.ETIMEDOUT
		default:
			s.readers.wait()
		}
	}
	s.broken = err // The late handshake finds nobody here, and so goes no further.
	s.release()
	return nil, s.failure("dial", err)
}

// startDial returns the dialing end, which has no peer if nothing will answer.
func (h *Host) startDial(network, address string) (*stream, error) {
	if h.net.closed {
		return nil, net.ErrClosed
	}
	dst, _, err := h.resolve("tcp", network, address)
	if err != nil {
		return nil, err
	}
	if dst.Addr().IsUnspecified() { // As in package net, a listener's wildcard address means this machine.
		loopback := loopback4
		if dst.Addr().Is6() {
			loopback = loopback6
		}
		dst = netip.AddrPortFrom(loopback, dst.Port())
	}
	src, to, err := h.route(netip.IPv6Unspecified(), dst.Addr())
	if err != nil {
		return nil, err
	}
	port, err := h.listeners.freePort()
	if err != nil {
		return nil, err
	}
	s := newStream(h, netip.AddrPortFrom(src, port), dst)
	h.streams[s] = struct{}{}
	if to != nil && to.owns(dst.Addr()) {
		if to != h && src.Is4() {
			src = h.public4
		}
		s.peer = newStream(to, dst, netip.AddrPortFrom(src, port))
		s.peer.peer = s
		s.flow, s.peer.flow = h.net.newFlow(h, to, port, dst.Port()), h.net.newFlow(to, h, dst.Port(), port)
	}
	return s, nil
}

func (s *stream) shakeHands(arrived segmentKind) {
	if arrived == synAck {
		s.established = true
		s.send(ack, nil)
		return
	}
	switch l := s.host.listeners.find(s.local); {
	case l == nil || l.backlog.len() >= maxBacklog:
		s.abort(syscall.ECONNREFUSED)
	case arrived == syn:
		s.send(synAck, nil)
	default:
		s.host.streams[s] = struct{}{}
		l.backlog.push(s)
		l.acceptors.changed.Signal()
	}
}
