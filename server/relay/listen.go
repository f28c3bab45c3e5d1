package relay

import (
	"errors"
	"net"
	"sync"
	"time"
)

const (
	maxStreams = 16384
	// streamPatience is how long a connection may take to allocate, or to read a write.
	streamPatience = 10 * time.Second
	// maxLifetime is the longest that pion keeps an allocation without a refresh.
	maxLifetime = time.Hour
	retryPause  = 10 * time.Millisecond
)

// steadyPackets reads on after an error, where pion would stop serving for good.
// Windows reports an oversized datagram as one.
type steadyPackets struct{ net.PacketConn }

func (c steadyPackets) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for failed := false; ; failed = true {
		n, from, err := c.PacketConn.ReadFrom(buffer)
		if err == nil || errors.Is(err, net.ErrClosed) {
			return n, from, err
		}
		if failed {
			time.Sleep(retryPause)
		}
	}
}

// streamListener bounds connections, and outlasts a shortage of descriptors.
type streamListener struct {
	net.Listener
	server *Server
}

func (l streamListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		} else if err != nil {
			time.Sleep(retryPause)
			continue
		}
		if admitted := l.server.admit(conn); admitted != nil {
			return admitted, nil
		}
		_ = conn.Close()
	}
}

func (s *Server) admit(conn net.Conn) *stream {
	address := subscriberOf(conn.RemoteAddr())
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.streams) >= maxStreams || !s.connections.hasRoom(address) {
		return nil
	}
	admitted := &stream{Conn: conn, server: s}
	s.connections.take(address)
	s.streams[admitted] = struct{}{}
	_ = conn.SetDeadline(time.Now().Add(streamPatience)) // It fails only once closed.
	return admitted
}

// stream is a client's connection, which lasts only while it holds an allocation.
type stream struct {
	net.Conn
	server    *Server
	allocated bool // as of the last Read
	closing   sync.Once
}

func (c *stream) Read(buffer []byte) (int, error) {
	was := c.allocated
	if c.allocated = c.server.portOf(c.RemoteAddr()) != nil; c.allocated {
		_ = c.SetReadDeadline(time.Now().Add(maxLifetime))
	} else if was {
		_ = c.SetReadDeadline(time.Now().Add(streamPatience))
	}
	return c.Conn.Read(buffer)
}

func (c *stream) Write(frame []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(streamPatience))
	n, err := c.Conn.Write(frame)
	if err != nil {
		_ = c.Close() // Half a frame may have gone out.
	}
	return n, err
}

func (c *stream) Close() error {
	c.closing.Do(func() {
		s := c.server
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.streams, c)
		s.connections.release(subscriberOf(c.RemoteAddr()))
	})
	return c.Conn.Close()
}
