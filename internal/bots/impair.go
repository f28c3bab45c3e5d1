package bots

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/roomlink/roomlink/internal/pause"
	"github.com/roomlink/roomlink/network"
)

// maxDelayed bounds the writes that one socket holds back.
const maxDelayed = 4096

// impairedStack adds delay and loss to real sockets, so that it works in any room.
// Between two of its UDP sockets, each impairs what it sends. Any other party
// impairs nothing, so the socket on this side stands in for both directions.
type impairedStack struct {
	network.Stack
	rtt  time.Duration
	loss float64
	// ports has the stack's open UDP ports. Another machine's port of the same
	// number is rare, and then gets half of the impairment.
	ports sync.Map
}

func newImpairedStack(stack network.Stack, rtt time.Duration, loss float64) *impairedStack {
	return &impairedStack{Stack: stack, rtt: rtt, loss: loss}
}

func (s *impairedStack) owns(addr net.Addr) bool {
	_, ok := s.ports.Load(portOf(addr))
	return ok
}

func portOf(addr net.Addr) int {
	if udp, ok := addr.(*net.UDPAddr); ok {
		return udp.Port
	}
	return 0
}

func (s *impairedStack) drops() bool { return rand.Float64() < s.loss }

func (s *impairedStack) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if !pause.For(ctx, s.rtt) { // The handshake's round trip.
		return nil, ctx.Err()
	}
	conn, err := s.Stack.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &impairedConn{conn, newDelayLine(s.rtt)}, nil
}

func (s *impairedStack) ListenPacket(ctx context.Context, network, address string) (net.PacketConn, error) {
	conn, err := s.Stack.ListenPacket(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if udp, ok := conn.(*net.UDPConn); ok {
		_ = udp.SetReadBuffer(4 << 20) // The client does this only for a socket that is not wrapped.
	}
	s.ports.Store(portOf(conn.LocalAddr()), true)
	return &impairedPacketConn{conn, s, newDelayLine(s.rtt / 2), newDelayLine(s.rtt)}, nil
}

type impairedConn struct {
	net.Conn
	line *delayLine
}

// Write learns of no error but a full line. A stream that has failed fails its reads too.
func (c *impairedConn) Write(data []byte) (int, error) {
	held := bytes.Clone(data)
	if !c.line.add(func() { _, _ = c.Conn.Write(held) }) {
		return 0, net.ErrClosed
	}
	return len(data), nil
}

func (c *impairedConn) Close() error {
	_ = c.SetWriteDeadline(time.Now().Add(c.line.delay + time.Second)) // The other end may have stopped reading.
	c.line.drain()
	return c.Conn.Close()
}

type impairedPacketConn struct {
	net.PacketConn
	stack             *impairedStack
	toOwn, toStranger *delayLine
}

func (c *impairedPacketConn) WriteTo(data []byte, to net.Addr) (int, error) {
	line := c.toStranger
	if c.stack.owns(to) {
		line = c.toOwn
	}
	if !c.stack.drops() {
		held := bytes.Clone(data)
		line.add(func() { _, _ = c.PacketConn.WriteTo(held, to) })
	}
	return len(data), nil
}

func (c *impairedPacketConn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for {
		n, from, err := c.PacketConn.ReadFrom(buffer)
		if err != nil || c.stack.owns(from) || !c.stack.drops() {
			return n, from, err
		}
	}
}

func (c *impairedPacketConn) Close() error {
	c.toOwn.drain()
	c.toStranger.drain()
	c.stack.ports.Delete(portOf(c.LocalAddr()))
	return c.PacketConn.Close()
}

// delayLine runs writes in order, each a fixed time after it was added.
type delayLine struct {
	delay   time.Duration
	writes  chan func()
	running sync.WaitGroup

	mu      sync.Mutex
	drained bool
}

func newDelayLine(delay time.Duration) *delayLine {
	l := &delayLine{delay: delay, writes: make(chan func(), maxDelayed)}
	l.running.Go(func() {
		for write := range l.writes {
			write()
		}
	})
	return l
}

// add reports false if the line is full or drained.
func (l *delayLine) add(write func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.drained || len(l.writes) == maxDelayed {
		return false
	}
	due := time.Now().Add(l.delay)
	l.writes <- func() { time.Sleep(time.Until(due)); write() }
	return true
}

// drain waits for the writes that are under way, which a real network would still deliver.
func (l *delayLine) drain() {
	l.mu.Lock()
	if !l.drained {
		l.drained = true
		close(l.writes)
	}
	l.mu.Unlock()
	l.running.Wait()
}
