package server

import (
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

// room drives one reducer. It has no goroutine: sockets and the alarm take
// turns under mu, and effects only queue, so mu is never held across I/O.
type room struct {
	config *Config
	forget func() // Takes the room out of the server's table.

	mu      sync.Mutex
	state   *reducer.Room // Nil once the room has retired.
	sockets map[reducer.ConnID]*socket
	alarm   *time.Timer
	wake    time.Time // What alarm is set for.
}

func newRoom(scope wire.Scope, config *Config, forget func()) *room {
	return &room{
		config:  config,
		forget:  forget,
		state:   reducer.New(scope, config.PeerTimeout),
		sockets: map[reducer.ConnID]*socket{},
	}
}

// open adds a socket. It reports false if the room has retired.
func (r *room) open(socket *socket, early [][]byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state == nil {
		return false
	}
	r.sockets[socket.id] = socket
	r.apply(reducer.Input{Kind: reducer.Opened, Conn: socket.id, Early: early})
	return true
}

// step reports an input. After a socket's Closed, the room never touches it again.
func (r *room) step(in reducer.Input) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state == nil {
		return
	}
	if in.Kind == reducer.Closed {
		delete(r.sockets, in.Conn)
	}
	r.apply(in)
}

func (r *room) apply(in reducer.Input) {
	now := r.config.Now()
	out := r.state.Step(in, now)
	for _, effect := range out.Effects {
		switch socket := r.sockets[effect.Conn]; effect.Kind {
		case reducer.Send:
			socket.send(effect.Data, effect.From)
		case reducer.Ping:
			socket.ping()
		case reducer.Close:
			socket.close(websocket.StatusPolicyViolation, string(effect.Code))
		}
	}
	switch {
	case out.Wake.IsZero():
		r.retire()
	case r.alarm == nil:
		r.alarm = time.AfterFunc(out.Wake.Sub(now), func() { r.step(reducer.Input{Kind: reducer.Woke}) })
	case in.Kind == reducer.Woke || !out.Wake.Equal(r.wake):
		r.alarm.Reset(out.Wake.Sub(now))
	}
	r.wake = out.Wake
}

// shutDown closes all sockets in one turn, so that none hears of another's end.
func (r *room) shutDown() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state == nil {
		return
	}
	for _, socket := range r.sockets {
		socket.close(websocket.StatusGoingAway, "")
	}
	r.retire()
}

func (r *room) retire() {
	if r.alarm != nil {
		r.alarm.Stop()
	}
	r.state, r.sockets = nil, nil
	r.forget()
}
