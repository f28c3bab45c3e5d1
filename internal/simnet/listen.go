package simnet

import (
	"net"
	"os"
	"syscall"
	"time"
)

// maxBacklog bounds the connections that wait for Accept. More are refused.
const maxBacklog = 4096

type listener struct {
	binding
	host      *Host
	closed    bool
	backlog   fifo[*stream]
	acceptors waiter
}

// Listen accepts streams, as net.Listen does.
func (h *Host) Listen(network, address string) (net.Listener, error) {
	l, err := h.openListener(network, address)
	if err != nil {
		return nil, err
	}
	return l, nil
}

// openListener takes mu itself.
func (h *Host) openListener(network, address string) (*listener, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	bound, err := h.listeners.claim(h, "tcp", network, address)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Err: err}
	}
	l := &listener{binding: bound, host: h}
	l.acceptors.changed.L = &h.net.mu
	h.listeners.add(l)
	return l, nil
}

func (l *listener) Accept() (net.Conn, error) { return l.AcceptTCP() }

// acceptStream takes mu itself.
func (l *listener) acceptStream() (*stream, error) {
	l.host.net.mu.Lock()
	defer l.host.net.mu.Unlock()
	for {
		switch {
		case l.closed:
			return nil, l.failure("accept", net.ErrClosed)
		case l.acceptors.expired():
			return nil, l.failure("accept", os.ErrDeadlineExceeded)
		case l.backlog.len() > 0:
			return l.backlog.pop(), nil
		}
		l.acceptors.wait()
	}
}

// Close resets the connections that were never accepted.
func (l *listener) Close() error {
	l.host.net.mu.Lock()
	defer l.host.net.mu.Unlock()
	if l.closed {
		return l.failure("close", net.ErrClosed)
	}
	l.release()
	for l.backlog.len() > 0 {
		s := l.backlog.pop()
		s.abort(syscall.ECONNRESET)
		s.release()
	}
	return nil
}

func (l *listener) release() {
	l.closed = true
	l.host.listeners.remove(l)
	l.acceptors.changed.Broadcast()
}

func (l *listener) Addr() net.Addr                { return net.TCPAddrFromAddrPort(l.local) }
func (l *listener) SetDeadline(t time.Time) error { return l.acceptors.setDeadline(t) }

func (l *listener) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Addr: l.Addr(), Err: err}
}
