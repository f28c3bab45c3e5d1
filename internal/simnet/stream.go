package simnet

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
)

// windowBytes bounds what one end has written and the other has not yet read.
const windowBytes = 256 << 10

// stream is one end of a TCP connection.
type stream struct {
	host          *Host
	peer          *stream
	local, remote netip.AddrPort
	flow          *flow
	out, in       lane

	received         bytes.Buffer
	unread           int // of the bytes that this end wrote
	readers, writers waiter
	writing          bool // a Write is under way, and others wait so as not to interleave

	established bool
	sentFin     bool
	gotFin      bool
	muted       bool
	closed      bool
	broken      error
}

func newStream(host *Host, local, remote netip.AddrPort) *stream {
	s := &stream{host: host, local: local, remote: remote}
	s.readers.changed.L, s.writers.changed.L = &host.net.mu, &host.net.mu
	s.out = lane{event: event{task: &s.out}, owner: s}
	s.in = lane{event: event{task: &s.in}, owner: s, inbound: true}
	return s
}

// silenced reports whether the connection has lost its path for good.
func (s *stream) silenced() bool {
	return s.muted || s.peer.muted || !s.host.owns(s.local.Addr()) || !s.peer.host.owns(s.peer.local.Addr())
}

func (s *stream) send(kind segmentKind, payload []byte) {
	if s.peer != nil {
		now := s.host.net.now()
		s.out.push(segment{kind: kind, payload: payload, due: now}, now)
	}
}

func (s *stream) receive(arrived segment) {
	if s.broken != nil {
		return
	}
	switch arrived.kind {
	case syn, synAck, ack:
		s.shakeHands(arrived.kind)
	case data:
		if s.closed {
			s.abort(syscall.EPIPE)
		} else {
			s.received.Write(arrived.payload)
		}
	case fin:
		s.gotFin = true
	case rst:
		s.broken = syscall.ECONNRESET
		s.writers.changed.Broadcast()
	}
	s.readers.changed.Broadcast()
}

// abort fails this end with cause and resets the other.
func (s *stream) abort(cause error) {
	if s.broken != nil {
		return
	}
	s.broken = cause
	s.readers.changed.Broadcast()
	s.writers.changed.Broadcast()
	s.send(rst, nil)
}

// credit reopens the peer's window. The news takes no time to travel.
func (s *stream) credit(size int) {
	s.peer.unread -= size
	s.peer.writers.changed.Broadcast()
}

func (s *stream) Read(p []byte) (int, error) {
	s.host.net.mu.Lock()
	defer s.host.net.mu.Unlock()
	for {
		switch {
		case s.closed:
			return 0, s.failure("read", net.ErrClosed)
		case s.readers.expired():
			return 0, s.failure("read", os.ErrDeadlineExceeded)
		case s.received.Len() > 0 || len(p) == 0:
			n, _ := s.received.Read(p)
			s.credit(n)
			return n, nil
		case s.gotFin:
			return 0, io.EOF
		case s.broken != nil:
			return 0, s.failure("read", s.broken)
		}
		s.readers.wait()
	}
}

func (s *stream) Write(p []byte) (written int, err error) {
	s.host.net.mu.Lock()
	defer s.host.net.mu.Unlock()
	for s.writing {
		s.writers.changed.Wait() // Whatever would fail this call also ends the one ahead.
	}
	s.writing = true
	defer func() {
		s.writing = false
		s.writers.changed.Broadcast()
	}()
	for {
		switch {
		case s.closed:
			return written, s.failure("write", net.ErrClosed)
		case s.writers.expired():
			return written, s.failure("write", os.ErrDeadlineExceeded)
		case s.broken != nil:
			return written, s.failure("write", s.broken)
		case s.sentFin:
			return written, s.failure("write", syscall.EPIPE)
		}
		for written < len(p) && s.unread < windowBytes {
			size := min(len(p)-written, windowBytes-s.unread, maxSegmentBytes)
			s.unread += size
			s.send(data, bytes.Clone(p[written:written+size]))
			written += size
		}
		if written == len(p) {
			return written, nil
		}
		if s.broken == nil { // On an instant path, a reset may be back already.
			s.writers.wait()
		}
	}
}

// CloseWrite sends EOF behind what was written, and leaves reading open.
func (s *stream) CloseWrite() error {
	s.host.net.mu.Lock()
	defer s.host.net.mu.Unlock()
	if s.closed {
		return s.failure("close", net.ErrClosed)
	}
	s.finish()
	return nil
}

func (s *stream) finish() {
	if !s.sentFin && s.broken == nil {
		s.sentFin = true
		s.send(fin, nil)
		s.writers.changed.Broadcast()
	}
}

// Close sends EOF behind what was written. Data that arrives later is answered
// with a reset.
func (s *stream) Close() error {
	s.host.net.mu.Lock()
	defer s.host.net.mu.Unlock()
	if s.closed {
		return s.failure("close", net.ErrClosed)
	}
	s.finish()
	if s.received.Len() > 0 {
		s.abort(syscall.EPIPE) // Frees a peer that is waiting for this end to read.
	}
	s.release()
	return nil
}

func (s *stream) release() {
	s.closed, s.received = true, bytes.Buffer{}
	delete(s.host.streams, s)
	s.readers.changed.Broadcast()
	s.writers.changed.Broadcast()
}

func (s *stream) LocalAddr() net.Addr                { return net.TCPAddrFromAddrPort(s.local) }
func (s *stream) RemoteAddr() net.Addr               { return net.TCPAddrFromAddrPort(s.remote) }
func (s *stream) SetReadDeadline(t time.Time) error  { return s.readers.setDeadline(t) }
func (s *stream) SetWriteDeadline(t time.Time) error { return s.writers.setDeadline(t) }

func (s *stream) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

func (s *stream) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: err}
}
