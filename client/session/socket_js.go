package session

import (
	"context"
	"errors"
	"net"
	"syscall/js"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/internal/wire"
)

var errBlocked = errors.New("the browser does not let this page open the socket")

var socketEvents = []string{"onopen", "onmessage", "onclose"}

// pageSocket is the browser's WebSocket. The wrapper in coder/websocket loses
// close reasons and the frames just before them, and quotes the URL in errors.
type pageSocket struct {
	socket  js.Value
	handler js.Func
	ping    func() ([]byte, error)
	opened  chan struct{}
	frames  chan []byte
	heard   chan struct{}
	life    context.Context // holds the cause of the end
	end     context.CancelCauseFunc
}

// openPageSocket connects. Ping makes a frame that the server will answer.
func openPageSocket(ctx context.Context, address string, ping func() ([]byte, error)) (*pageSocket, error) {
	s := &pageSocket{ping: ping, opened: make(chan struct{}), frames: make(chan []byte, outboxFrames), heard: make(chan struct{}, 1)}
	if s.socket = newSocket(address); s.socket.IsUndefined() {
		return nil, errBlocked
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.handler = js.FuncOf(func(_ js.Value, args []js.Value) any {
		s.handle(args[0])
		return nil
	})
	for _, name := range socketEvents {
		s.socket.Set(name, s.handler)
	}
	select {
	case <-s.opened:
		return s, nil
	case <-s.life.Done():
		return nil, errors.New("the browser's console has the cause")
	case <-ctx.Done():
		s.close(nil)
		return nil, ctx.Err()
	}
}

// newSocket returns undefined if the constructor throws.
func newSocket(address string) js.Value {
	defer func() { _ = recover() }()
	return js.Global().Get("WebSocket").New(address)
}

// handle runs inside the browser's event loop, and so must not block.
func (s *pageSocket) handle(event js.Value) {
	switch data := event.Get("data"); event.Get("type").String() {
	case "open":
		close(s.opened)
	case "close":
		s.close(websocket.CloseError{Code: websocket.StatusCode(event.Get("code").Int()), Reason: event.Get("reason").String()})
	case "message":
		if len(s.heard) == 0 {
			s.heard <- struct{}{}
		}
		if data.Type() != js.TypeString {
			return
		}
		if frame := []byte(data.String()); len(frame) <= wire.MaxFrameBytes && len(s.frames) < cap(s.frames) {
			s.frames <- frame
		} else {
			s.close(errors.New("the server sent more than a client takes"))
		}
	}
}

func (s *pageSocket) close(cause error) {
	for _, name := range socketEvents {
		s.socket.Set(name, nil)
	}
	s.handler.Release()
	s.socket.Call("close")
	s.end(cause)
}

func (s *pageSocket) Read(ctx context.Context) (websocket.MessageType, []byte, error) {
	select {
	case frame := <-s.frames:
		return websocket.MessageText, frame, nil
	case <-ctx.Done():
		return 0, nil, ctx.Err()
	case <-s.life.Done():
	}
	if len(s.frames) > 0 {
		return websocket.MessageText, <-s.frames, nil
	}
	return 0, nil, context.Cause(s.life)
}

// Write never waits, so it closes a socket that has backed up.
func (s *pageSocket) Write(_ context.Context, _ websocket.MessageType, frame []byte) error {
	if s.socket.Get("bufferedAmount").Int() > 4*wire.MaxFrameBytes {
		s.close(errors.New("the server is not reading"))
	}
	if s.life.Err() == nil {
		s.socket.Call("send", string(frame))
	}
	return context.Cause(s.life)
}

// Ping takes any frame for the answer.
func (s *pageSocket) Ping(ctx context.Context) error {
	if len(s.heard) > 0 {
		<-s.heard
	}
	frame, err := s.ping()
	if err == nil {
		err = s.Write(ctx, websocket.MessageText, frame)
	}
	if err != nil {
		return err
	}
	select {
	case <-s.heard:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *pageSocket) CloseNow() error {
	s.close(net.ErrClosed)
	return nil
}
