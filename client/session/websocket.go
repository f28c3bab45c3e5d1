package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

const (
	// outboxFrames holds a few signals for every peer of a full room.
	outboxFrames = 8 * wire.MaxPeers
	// Pings keep proxies from cutting an idle socket, and find one cut in silence.
	pingInterval = 15 * time.Second
	pongTimeout  = 5 * time.Second
	probeTimeout = 3 * time.Second
	writeTimeout = 10 * time.Second
	// flushTimeout bounds how long Close tries to send what is queued.
	flushTimeout = 250 * time.Millisecond
)

// socket is a websocket.Conn, or a browser's WebSocket.
type socket interface {
	Read(context.Context) (websocket.MessageType, []byte, error)
	Write(context.Context, websocket.MessageType, []byte) error
	Ping(context.Context) error
	CloseNow() error
}

// WebSocket is a Transport through one signaling server. Pings are answered
// only while someone is in Receive, as a Session is while its events are read.
type WebSocket struct {
	server      Server
	self        identity.PeerID
	stack       network.Stack
	clockOffset time.Duration
	access      Access
	conn        socket
	roster      atomic.Pointer[[]identity.PeerID] // replaced, never changed
	announced   atomic.Bool                       // Receive has returned the first roster

	outbox  chan []byte // a nil frame ends the writer
	probe   chan struct{}
	flushed chan struct{}
	life    context.Context // ends with the connection, and holds the cause
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	closing sync.Once
}

func (w *WebSocket) start() {
	w.life, w.end = context.WithCancelCause(context.Background())
	w.outbox = make(chan []byte, outboxFrames)
	w.probe = make(chan struct{}, 1)
	w.flushed = make(chan struct{})
	w.workers.Go(w.writeFrames)
	w.workers.Go(w.keepAlive)
}

// Server returns the server that w is connected to.
func (w *WebSocket) Server() Server { return w.server }

// String implements Transport.
func (w *WebSocket) String() string { return w.server.String() }

// Now returns the local time, or the server's if the two disagree widely.
func (w *WebSocket) Now() time.Time { return w.stack.Now().Add(w.clockOffset) }

// Roster returns the registered peers in order of arrival, this one included.
func (w *WebSocket) Roster() []identity.PeerID { return slices.Clone(*w.roster.Load()) }

// Reach implements Transport.
func (w *WebSocket) Reach(peer identity.PeerID) Reach {
	if slices.Contains(*w.roster.Load(), peer) {
		return Listed
	}
	return Unreachable
}

// Probe checks now, rather than at the next ping, that the server still
// answers. If it does not, Receive fails.
func (w *WebSocket) Probe() {
	select {
	case w.probe <- struct{}{}:
	default:
	}
}

// Send implements Transport.
func (w *WebSocket) Send(signal Signal) error { return w.sendFrame(signal) }

func (w *WebSocket) sendFrame(frame wire.Frame) error {
	data, err := wire.EncodeFrame(frame)
	if err != nil {
		return err
	}
	return w.enqueue(data)
}

func (w *WebSocket) enqueue(frame []byte) error {
	if w.life.Err() != nil {
		return net.ErrClosed
	}
	select {
	case w.outbox <- frame:
		return nil
	default:
		return fmt.Errorf("%v is not reading", w)
	}
}

// Receive implements Transport. Its first result is the roster.
func (w *WebSocket) Receive() (Delivery, error) {
	if !w.announced.Swap(true) {
		return Delivery{Roster: w.Roster()}, nil
	}
	for {
		frame, err := w.readFrame(w.life)
		if err != nil {
			w.end(err)
			return Delivery{}, context.Cause(w.life)
		}
		roster := w.Roster()
		switch frame := frame.(type) {
		case wire.Signal:
			return Delivery{Signal: &frame}, nil
		case wire.HeartbeatAck:
			if w.access.Acknowledged != nil {
				w.access.Acknowledged(frame)
			}
			continue
		case wire.RoomState:
			roster = frame.Peers
		case wire.PeerJoined:
			if slices.Contains(roster, frame.Peer) || len(roster) >= wire.MaxPeers {
				continue
			}
			roster = append(roster, frame.Peer)
		case wire.PeerLeft:
			roster = slices.DeleteFunc(roster, func(peer identity.PeerID) bool { return peer == frame.Peer })
		default:
			continue
		}
		w.roster.Store(&roster)
		return Delivery{Roster: w.Roster()}, nil
	}
}

// readFrame returns the next valid frame, skipping others as the protocol asks.
func (w *WebSocket) readFrame(ctx context.Context) (wire.Frame, error) {
	for {
		_, data, err := w.conn.Read(ctx)
		if closed, ok := errors.AsType[websocket.CloseError](err); ok {
			if refusal := cmp.Or(refusals[wire.Code(closed.Reason)], w.access.dismissal(closed.Reason)); refusal != nil {
				return nil, refusal
			}
			if closed.Code == websocket.StatusGoingAway {
				return nil, shutdownError{}
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%w (%w)", ErrUnreachable, paste.PrintableError(err))
		}
		if frame, err := wire.ParseFrame(data); err == nil {
			return frame, nil
		}
	}
}

func (w *WebSocket) writeFrames() {
	defer close(w.flushed)
	for {
		select {
		case <-w.life.Done():
			return
		case frame := <-w.outbox:
			if frame == nil {
				return
			}
			ctx, cancel := context.WithTimeout(w.life, writeTimeout)
			err := w.conn.Write(ctx, websocket.MessageText, frame)
			cancel()
			if err != nil {
				return // The socket is closed now, and Receive reports why.
			}
		}
	}
}

func (w *WebSocket) keepAlive() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		patience := pongTimeout
		select {
		case <-w.life.Done():
			return
		case <-ticker.C:
		case <-w.probe:
			patience = probeTimeout
		}
		ctx, cancel := context.WithTimeout(w.life, patience)
		err := w.conn.Ping(ctx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			w.end(fmt.Errorf("%w (no answer to a ping in %v)", ErrUnreachable, patience))
			return
		}
	}
}

// Close sends what is queued and a leave, if the socket takes them promptly,
// and disconnects without waiting for the server.
func (w *WebSocket) Close() error {
	w.closing.Do(func() {
		leave, err := wire.EncodeFrame(wire.Leave{Sender: w.self})
		if err == nil && w.enqueue(leave) == nil && w.enqueue(nil) == nil {
			select {
			case <-w.flushed:
			case <-time.After(flushTimeout):
			}
		}
		w.end(net.ErrClosed)
		_ = w.conn.CloseNow()
		w.workers.Wait()
	})
	return nil
}
