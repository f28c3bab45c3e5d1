package server

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/server/internal/front"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

const (
	// A reader is slow if it takes under fragmentBytes in writeTimeout. Large
	// frames go out in fragments, so that this measures progress rather than
	// size, and so that pings and pongs can pass between them.
	fragmentBytes = 8 << 10
	writeTimeout  = 10 * time.Second
	closeTimeout  = 5 * time.Second
)

// socket is one WebSocket. While idle it costs one goroutine, which reads. A
// writer runs only while there is something to write.
type socket struct {
	id      reducer.ConnID
	ws      *websocket.Conn
	conn    net.Conn
	address netip.Prefix
	server  *Server
	room    *room          // Nil if it got none. Set before the first read.
	helpers sync.WaitGroup // The writer and pings, which run waits for.

	mu      sync.Mutex
	outbox  outbox
	writing bool
	closing *websocket.CloseError // Sent once the outbox is empty.
}

// run reads until the socket ends, and returns when its helpers have.
func (s *socket) run() {
	status := s.read()
	s.report(reducer.Closed, nil)
	if status != 0 {
		// A full handshake drains the peer, where a reset could destroy the status.
		s.close(status, "")
	} else {
		s.abort()
	}
	s.helpers.Wait()
	_ = s.ws.CloseNow() // It only frees the library's state by now.
}

// read returns the status that the peer is owed for a bad frame, or zero.
func (s *socket) read() websocket.StatusCode {
	for {
		kind, data, err := s.ws.Read(context.Background())
		switch {
		case errors.Is(err, websocket.ErrMessageTooBig):
			return websocket.StatusMessageTooBig
		case err != nil:
			return 0
		case kind == websocket.MessageText && !utf8.Valid(data):
			return websocket.StatusInvalidFramePayloadData
		}
		s.report(reducer.Received, data)
	}
}

func (s *socket) report(kind reducer.InputKind, data []byte) {
	if s.room != nil {
		s.room.step(reducer.Input{Kind: kind, Conn: s.id, Data: data})
	}
}

func (s *socket) ponged(context.Context, []byte) { s.report(reducer.Ponged, nil) }

// ping sends a ping without waiting. Its pong arrives through ponged, however late.
func (s *socket) ping() {
	s.helpers.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
		defer cancel()
		_ = s.ws.Ping(ctx) // The reducer judges a missing pong.
	})
}

// send queues a frame without waiting.
func (s *socket) send(data []byte, from reducer.ConnID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing != nil {
		return
	}
	if !s.outbox.push(data, from) {
		s.outbox = outbox{}
		s.closing = &websocket.CloseError{Code: websocket.StatusTryAgainLater, Reason: front.ReasonSlowReader}
	}
	s.startWriter()
}

// close queues the close handshake behind the frames already queued. The first
// reason stands.
func (s *socket) close(status websocket.StatusCode, reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing == nil {
		s.closing = &websocket.CloseError{Code: status, Reason: reason}
		s.startWriter()
	}
}

// abort cuts the connection, which ends every read and write on it.
func (s *socket) abort() { _ = s.conn.Close() }

func (s *socket) startWriter() {
	if !s.writing {
		s.writing = true
		s.helpers.Go(s.drain)
	}
}

func (s *socket) drain() {
	for {
		data, closing := s.next()
		if closing != nil {
			s.server.counts.closes.add(cmp.Or(closing.Reason, unnamedCloses[closing.Code]))
			s.server.config.Logger.Debug("closing socket", "socket", s.id, "status", int(closing.Code), "reason", closing.Reason)
			_ = s.conn.SetDeadline(time.Now().Add(closeTimeout))
			_ = s.ws.Close(closing.Code, closing.Reason) // It closes even if it fails.
		}
		if data == nil {
			return
		}
		if err := s.write(data); err != nil {
			s.server.config.Logger.Debug("dropping socket", "socket", s.id, "error", err)
			s.abort()
			return
		}
	}
}

// next returns the writer's next job. With none, the writer must stop.
func (s *socket) next() ([]byte, *websocket.CloseError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if data := s.outbox.pop(); data != nil {
		return data, nil
	}
	s.writing = s.closing != nil // No writer follows a close.
	return nil, s.closing
}

// write sends one frame. Setting a deadline fails only on a closed connection,
// which the write reports too.
func (s *socket) write(data []byte) error {
	defer func() { _ = s.conn.SetWriteDeadline(time.Time{}) }()
	if len(data) <= fragmentBytes {
		_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
		return s.ws.Write(context.Background(), websocket.MessageText, data)
	}
	message, err := s.ws.Writer(context.Background(), websocket.MessageText)
	if err != nil {
		return err
	}
	for fragment := range slices.Chunk(data, fragmentBytes) {
		_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, err := message.Write(fragment); err != nil {
			return err
		}
	}
	return message.Close()
}
