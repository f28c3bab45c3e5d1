package durable

import (
	"slices"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/front"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

const (
	// The runtime shows no pongs, so a socket that it still holds counts as one.
	// The reducer's round of pings, every third of this, then serves only to wake
	// a room that has lost its sockets without a word.
	peerTimeout = 3 * time.Hour
	// seatGrace is how long a member that lost its socket in a restart has to
	// take its seat again. It covers a client's waits of 1, 2 and 4 seconds.
	seatGrace = 10 * time.Second
)

// room is a scope's reducer, in step with its object's storage and sockets.
type room struct {
	state   *reducer.Room
	journal *journal
	open    map[reducer.ConnID]bool
	weight  int // For the cache.
}

func (e *Engine) stepRoom(event Event, data []byte, store Store, now time.Time) (reply Reply, err error) {
	r := e.rooms.take(event.Instance)
	if r == nil {
		if r, err = loadRoom(wire.Scope(event.HTTP.Room), store, now); err != nil {
			return reply, err
		}
	}
	t := turn{room: r, backlogs: event.Backlogs, now: now}
	reply.Socket = t.handle(event, data)
	seats, err := r.state.SaveSeats()
	if err != nil {
		return Reply{}, err
	}
	reply.Effects, reply.Write = t.effects, r.journal.changes(string(seats), t.wake, now, event.Kind == Alarm)
	if traffic, held := r.state.Traffic(reply.Socket); held {
		reply.Traffic = &traffic
	}
	if !t.wake.IsZero() {
		e.rooms.put(event.Instance, r, now)
	}
	return reply, nil
}

// loadRoom needs scope only for a room that has stored nothing, and so is being opened.
func loadRoom(scope wire.Scope, store Store, now time.Time) (r *room, err error) {
	r = &room{state: reducer.New(scope, peerTimeout), open: map[reducer.ConnID]bool{}}
	seats, sockets := readState(store), store.Sockets()
	if seats != "" {
		if r.state, err = reducer.Restore([]byte(seats)); err != nil {
			return nil, err
		}
	}
	r.state.Reattach(sockets, now.Add(seatGrace))
	for id := range sockets {
		r.open[id] = true
	}
	proofs, signals := r.state.Nonces()
	r.journal, err = openJournal(store, seats, proofs, signals)
	return r, err
}

// turn gathers the steps that one event leads to.
type turn struct {
	*room
	backlogs map[reducer.ConnID]int
	now      time.Time

	effects []Effect
	wake    time.Time
}

// handle returns the socket that the event is about.
func (t *turn) handle(event Event, data []byte) reducer.ConnID {
	id := event.Socket
	switch {
	case event.Kind == Open:
		id = slices.Max(append(t.state.Conns(), 0)) + 1
		t.open[id] = true
		early, _ := wire.DecodeEarly(event.HTTP.Early) // An unreadable header costs its round trip and nothing else.
		t.step(reducer.Input{Kind: reducer.Opened, Conn: id, Early: early})
	case event.Kind == Alarm:
		for open := range t.open {
			t.step(reducer.Input{Kind: reducer.Ponged, Conn: open})
		}
		t.step(reducer.Input{Kind: reducer.Woke})
	case event.Kind == Close:
		delete(t.open, id)
		t.step(reducer.Input{Kind: reducer.Closed, Conn: id})
	case len(data) > wire.MaxFrameBytes:
		t.drop(id, closeTooLarge, "")
	default:
		t.step(reducer.Input{Kind: reducer.Received, Conn: id, Data: data})
	}
	return id
}

func (t *turn) step(in reducer.Input) {
	out := t.state.Step(in, t.now)
	if t.wake = out.Wake; out.CodesChanged {
		t.state.ForgetCodes()
	}
	var stalled []reducer.ConnID
	for _, effect := range out.Effects {
		// What the runtime has queued cannot be taken back, so signals stop at the
		// bound, and the server's own frames have as much room again.
		switch backlog := t.backlogs[effect.Conn] + len(effect.Data); {
		case effect.Kind == reducer.Close:
			t.close(effect.Conn, closePolicy, string(effect.Code))
		case effect.Kind != reducer.Send, !t.open[effect.Conn], effect.From != 0 && backlog > front.MaxBacklogBytes:
		case backlog > 2*front.MaxBacklogBytes:
			stalled = append(stalled, effect.Conn)
		default:
			t.effects = append(t.effects, Effect{Socket: effect.Conn, Text: string(effect.Data)})
		}
	}
	for _, id := range stalled {
		t.drop(id, closeTryLater, front.ReasonSlowReader)
	}
}

// drop ends a socket for a reason that the reducer does not know.
func (t *turn) drop(id reducer.ConnID, status int, reason string) {
	t.close(id, status, reason)
	t.step(reducer.Input{Kind: reducer.Closed, Conn: id})
}

func (t *turn) close(id reducer.ConnID, status int, reason string) {
	if t.open[id] {
		delete(t.open, id)
		t.effects = append(t.effects, Effect{Socket: id, Status: status, Text: reason})
	}
}
