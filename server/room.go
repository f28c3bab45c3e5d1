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
	server *Server
	forget func() // Takes the room out of the server's table.

	mu      sync.Mutex
	state   *reducer.Room // Nil once the room has retired.
	sockets map[reducer.ConnID]*socket
	alarm   *time.Timer
	wake    time.Time             // What alarm is set for.
	listed  map[wire.CodeKey]bool // In the directory.
}

func newRoom(scope wire.Scope, server *Server, forget func()) *room {
	return &room{
		server:  server,
		forget:  forget,
		state:   reducer.New(scope, server.config.PeerTimeout),
		sockets: map[reducer.ConnID]*socket{},
	}
}

// open adds a socket. It reports false if the room has retired.
func (r *room) open(socket *socket, opened reducer.Input) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state == nil {
		return false
	}
	r.sockets[socket.id] = socket
	opened.Conn = socket.id
	r.apply(opened)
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
	now := r.server.config.Now()
	out := r.state.Step(in, now)
	for _, effect := range out.Effects {
		if effect.From != 0 {
			r.server.counts.signals.Add(1)
		}
		switch socket := r.sockets[effect.Conn]; effect.Kind {
		case reducer.Send:
			socket.send(effect.Data, effect.From)
		case reducer.Ping:
			socket.ping()
		case reducer.Close:
			socket.close(websocket.StatusPolicyViolation, string(effect.Code))
		case reducer.Check:
			r.check(effect.Token)
		}
	}
	if out.CodesChanged {
		r.server.codes.relist(r, r.state.CodeKeys())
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

func (r *room) check(token TokenID) {
	r.server.readers.Go(func() {
		r.step(reducer.Input{Kind: reducer.Checked, Token: token, Verdict: r.server.verdict(r.server.life, token)})
	})
}

func (r *room) redeem(key wire.CodeKey) (reply wire.RedeemReply, pass reducer.Pass, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state == nil {
		return reply, pass, false
	}
	return r.state.Redeem(key, r.server.config.Now())
}

func (r *room) withdrawn(pass reducer.Pass) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state != nil && r.state.Withdrawn(pass)
}

// closeAll empties the room, which keeps its nonces. Every socket is closing
// before any is removed, so that none hears of another's end.
func (r *room) closeAll(status websocket.StatusCode, reason wire.Code) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, socket := range r.sockets {
		socket.close(status, string(reason))
	}
	for id := range r.sockets {
		r.drop(id)
	}
}

// drop forgets a socket that is closing. The caller holds r.mu.
func (r *room) drop(id reducer.ConnID) {
	if r.state != nil {
		delete(r.sockets, id)
		r.apply(reducer.Input{Kind: reducer.Closed, Conn: id})
	}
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
	r.server.codes.relist(r, nil)
	r.forget()
}
