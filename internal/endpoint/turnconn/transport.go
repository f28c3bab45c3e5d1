package turnconn

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/pion/stun/v4"
)

const (
	maxFrame   = 4096
	stunHeader = 20
	// maxUnwritten bounds what waits for a slow stream. More is dropped, as a
	// router would drop it.
	maxUnwritten = 256 << 10
	// flushTimeout is how long a closing stream may take to write the release.
	flushTimeout = 100 * time.Millisecond
)

// A frame's first two bits tell its kind.
const (
	stunKind    = 0b00
	channelKind = 0b01
)

// Transport carries frames to and from one TURN server.
type Transport interface {
	read(buffer []byte) (int, error)
	// write never blocks, and does not keep frame.
	write(frame []byte)
	lossy() bool
	close()
}

// Socket is a UDP socket.
type Socket interface {
	// Receive returns an error only when the socket is of no more use.
	Receive(buffer []byte) (int, netip.AddrPort, error)
	Send(packet []byte, to netip.AddrPort)
	Close() error
}

// Datagrams returns the transport to server over socket.
func Datagrams(socket Socket, server netip.AddrPort) Transport { return datagrams{socket, server} }

type datagrams struct {
	socket Socket
	server netip.AddrPort
}

func (d datagrams) read(buffer []byte) (int, error) {
	for {
		if n, from, err := d.socket.Receive(buffer); err != nil || from == d.server {
			return n, err
		}
	}
}

func (d datagrams) write(frame []byte) { d.socket.Send(frame, d.server) }
func (datagrams) lossy() bool          { return true }
func (d datagrams) close()             { _ = d.socket.Close() }

// Stream returns the transport over a TCP or TLS connection.
func Stream(conn net.Conn) Transport {
	s := &stream{conn: conn, reader: bufio.NewReader(conn), ready: make(chan struct{}, 1), closing: make(chan struct{})}
	s.writer.Go(s.flush)
	return s
}

type stream struct {
	conn    net.Conn
	reader  *bufio.Reader
	ready   chan struct{}
	closing chan struct{}
	once    sync.Once
	writer  sync.WaitGroup

	mu        sync.Mutex
	unwritten []byte
}

var errNotTURN = errors.New("server sent something other than TURN")

// read passes over a frame that is too large for buffer. pion's STUNConn fails on
// one, and mistakes channel data for STUN if it starts with the magic cookie, so
// any peer could break the allocation that the whole room shares.
func (s *stream) read(buffer []byte) (int, error) {
	for {
		header, err := s.reader.Peek(channelHeader)
		if err != nil {
			return 0, err
		}
		kind, size := header[0]>>6, int(binary.BigEndian.Uint16(header[2:]))
		switch kind {
		case stunKind:
			size += stunHeader
		case channelKind:
			size += channelHeader + padding(size)
		default:
			return 0, errNotTURN
		}
		if size <= len(buffer) {
			if _, err = io.ReadFull(s.reader, buffer[:size]); err == nil && kind == stunKind && !stun.IsMessage(buffer[:size]) {
				err = errNotTURN
			}
			return size, err
		}
		if _, err := s.reader.Discard(size); err != nil {
			return 0, err
		}
	}
}

func (s *stream) write(frame []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unwritten) < maxUnwritten {
		s.unwritten = append(s.unwritten, frame...)
	}
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

func (s *stream) flush() {
	var batch []byte
	for last := false; !last; {
		select {
		case <-s.ready:
		case <-s.closing:
			last = true
		}
		s.mu.Lock()
		batch, s.unwritten = s.unwritten, batch[:0]
		s.mu.Unlock()
		if _, err := s.conn.Write(batch); err != nil {
			break
		}
	}
	// TLS would otherwise wait 5 s to say goodbye to a server that does not read.
	if secured, ok := s.conn.(interface{ NetConn() net.Conn }); ok {
		_ = secured.NetConn().Close()
	}
	_ = s.conn.Close()
}

func (*stream) lossy() bool { return false }

func (s *stream) close() {
	s.once.Do(func() { close(s.closing) })
	_ = s.conn.SetWriteDeadline(time.Now().Add(flushTimeout))
	s.writer.Wait()
}
