package server

import (
	"bufio"
	"crypto/tls"
	"net"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

const sendBufferBytes = 64 << 10

func (s *Server) upgrade(w http.ResponseWriter, r *http.Request) {
	scope := wire.Scope(strings.Clone(r.URL.Query().Get("room"))) // Or it would pin the whole URL.
	pass, from, ok := s.authorize(w, r, scope, s.connects)
	if !ok {
		return
	}
	if wait, ok := s.connects.allow(from, s.config.Now()); !ok {
		s.config.Logger.Debug("connection over the rate limit", "from", from)
		refuseFor(w, http.StatusTooManyRequests, wait)
		return
	}
	if !s.reserve(from) {
		s.config.Logger.Debug("no place for a connection", "from", from)
		refuseBusy(w)
		return
	}
	socket, err := accept(w, r)
	if err != nil {
		s.release(nil, from) // accept has answered the request.
		return
	}
	socket.address = s.caller(r).address
	// An unreadable header costs its round trip and nothing else.
	early, _ := wire.DecodeEarly(r.Header.Get(wire.EarlyHeader))
	if !s.start(socket, scope, &reducer.Input{Kind: reducer.Opened, Early: early, Pass: pass}, from) {
		socket.abort()
		s.release(socket, from)
	}
}

func (s *Server) reserve(from caller) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.closed && s.socketPlaces.take(from)
}

func (s *Server) release(socket *socket, from caller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sockets, socket)
	s.socketPlaces.release(from)
}

// start gives the socket its goroutine, unless the server has closed. Leaving
// the request's goroutine frees its stack and everything that the request holds.
func (s *Server) start(socket *socket, scope wire.Scope, opened *reducer.Input, from caller) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	s.lastID++
	socket.id, socket.server = s.lastID, s
	s.sockets[socket] = struct{}{}
	s.readers.Go(func() {
		defer s.release(socket, from)
		s.seat(socket, scope, *opened, from)
		opened = nil // This closure lives as long as the socket.
		socket.run()
	})
	return true
}

// seat puts the socket in its room, or starts to close it.
func (s *Server) seat(socket *socket, scope wire.Scope, opened reducer.Input, from caller) {
	if !scope.Valid() {
		socket.close(websocket.StatusPolicyViolation, string(wire.CodeRegisterRejected))
		return
	}
	// It repeats only if the room retired between the two calls.
	for {
		room, status := s.room(scope, from)
		if room == nil {
			socket.close(status, "")
			return
		}
		if room.open(socket, opened) {
			socket.room = room
			if bans := s.bans.Load(); bans.verdict(socket.address, scope) != "" {
				room.enforce(bans, scope) // The ban came during the upgrade.
			}
			s.config.Logger.Debug("socket opened", "socket", socket.id, "scope", scope, "from", from)
			return
		}
	}
}

func accept(w http.ResponseWriter, r *http.Request) (*socket, error) {
	socket, upgraded := &socket{}, &hijackRecorder{ResponseWriter: w}
	ws, err := websocket.Accept(upgraded, r, &websocket.AcceptOptions{
		// A peer proves itself with a signature, which a browser does not attach on a
		// foreign page's behalf. Where a cookie counts, authorize has checked the origin.
		InsecureSkipVerify: true,
		OnPongReceived:     socket.ponged,
	})
	if err != nil {
		return nil, err
	}
	ws.SetReadLimit(wire.MaxFrameBytes)
	limitSendBuffer(upgraded.conn)
	socket.ws, socket.conn = ws, upgraded.conn
	return socket, nil
}

// limitSendBuffer keeps a backlog in the outbox, where it is shared fairly.
// Left alone, the kernel would take megabytes, and a write would then wait so
// long that a steady reader looked stalled.
func limitSendBuffer(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetWriteBuffer(sendBufferBytes) // The default still works.
	}
}

// hijackRecorder keeps the connection under a WebSocket, which the library
// hides. Its deadlines bound every wait, and closing it interrupts a close handshake.
type hijackRecorder struct {
	http.ResponseWriter
	conn net.Conn
}

func (h *hijackRecorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	h.conn = conn
	return conn, buffers, err
}
