package durable

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/front"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

// These tests cover what takes too long in workerd. See system/workers for the rest.

const scope wire.Scope = "room:123e4567-e89b-42d3-a456-426614174000"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type stored struct {
	rows    map[string]string
	sockets map[reducer.ConnID]reducer.Traffic
}

func (s stored) Sockets() map[reducer.ConnID]reducer.Traffic { return s.sockets }

func (s stored) List(keys Range) (rows [][2]string) {
	for _, key := range slices.Sorted(maps.Keys(s.rows)) {
		if key >= keys.Start && key < keys.End && (keys.Limit == 0 || len(rows) < keys.Limit) {
			rows = append(rows, [2]string{key, s.rows[key]})
		}
	}
	return rows
}

// object plays the adapter, in virtual time.
type object struct {
	engine   *Engine
	instance string
	now      time.Time
	stored   stored
	alarm    int64
	backlogs map[reducer.ConnID]int
	effects  []Effect
}

func newObject() *object {
	return &object{engine: New(), now: time.UnixMilli(1_700_000_000_000), stored: stored{map[string]string{}, map[reducer.ConnID]reducer.Traffic{}}}
}

func (o *object) report(event Event, data []byte) Reply {
	event.Now, event.Instance, event.Backlogs = o.now.UnixMilli(), o.instance, o.backlogs
	event.Env = map[string]string{"RATE_LIMIT_PER_MIN": "1", "TURN_SHARED_SECRET": "secret", "TURN_URLS": "turn:relay.test"}
	reply := must(o.engine.Handle(event, data, o.stored))
	write := reply.Write
	maps.DeleteFunc(o.stored.rows, func(key, _ string) bool {
		return write.Alarm == 0 || key >= write.Delete.Start && key < write.Delete.End
	})
	maps.Copy(o.stored.rows, write.Put)
	if o.alarm = write.Alarm; reply.Traffic != nil {
		o.stored.sockets[reply.Socket] = *reply.Traffic
	}
	for _, effect := range reply.Effects {
		if effect.Status != 0 {
			delete(o.stored.sockets, effect.Socket)
		}
	}
	o.effects = append(o.effects, reply.Effects...)
	return reply
}

// sleep rings each alarm in a rebuilt object, and returns how many there were.
func (o *object) sleep(alarm Kind, duration time.Duration) (rung int) {
	end := o.now.Add(duration)
	for ; o.alarm != 0 && o.alarm <= end.UnixMilli(); rung++ {
		o.now, o.instance = time.UnixMilli(o.alarm), o.instance+"'"
		o.report(Event{Kind: alarm}, nil)
	}
	o.now = end
	return rung
}

type member struct {
	key    *identity.Key
	socket reducer.ConnID
}

func (o *object) send(m member, frame wire.Frame) Reply {
	return o.report(Event{Kind: Message, Socket: m.socket}, must(wire.EncodeFrame(frame)))
}

func (o *object) join() member {
	m := member{identity.Generate(), o.report(Event{Kind: Open, HTTP: HTTP{Room: string(scope)}}, nil).Socket}
	o.send(m, wire.Register{Sender: m.key.ID(), PeerID: m.key.ID(), Proof: new(wire.SignProof(m.key, string(scope), o.now, wire.NewNonce()))})
	return m
}

func (o *object) offer(from, to member, ahead time.Duration) wire.Signal {
	return must(wire.SignSignal(from.key, scope, to.key.ID(), wire.Message{Type: wire.Offer, SDP: "v=0"}, o.now.Add(ahead), wire.NewNonce()))
}

func TestSilentRoomSleepsAndKeepsItsMembers(t *testing.T) {
	o := newObject()
	a, b := o.join(), o.join()
	o.effects = nil
	if rung := o.sleep(Alarm, 24*time.Hour); rung > 24+2 || len(o.effects) > 0 || len(o.stored.rows) != 1 {
		t.Errorf("%d alarms, effects %v, rows %v", rung, o.effects, o.stored.rows)
	}
	if reply := o.send(a, o.offer(a, b, 0)); len(reply.Effects) != 1 || len(reply.Write.Put) != 1 {
		t.Errorf("want one write and one frame for a signal, got %+v", reply)
	}
}

func TestRoomThatLostItsSocketsErasesItself(t *testing.T) {
	o := newObject()
	o.join()
	o.sleep(Alarm, 2*time.Minute)
	clear(o.stored.sockets)
	if o.sleep(Alarm, time.Hour); o.alarm != 0 || len(o.stored.rows) > 0 {
		t.Errorf("alarm %d, rows %v", o.alarm, o.stored.rows)
	}
}

func TestStoredNonceOutlastsItsSignal(t *testing.T) {
	o := newObject()
	a, b := o.join(), o.join()
	signal := o.offer(a, b, wire.Freshness)
	o.effects = nil
	o.send(a, signal)
	o.sleep(Alarm, wire.NonceLifetime)
	o.send(b, o.offer(b, a, 0)) // This write deletes what has expired.
	o.instance = "rebuilt"
	if o.send(a, signal); len(o.effects) != 2 {
		t.Errorf("got %v", o.effects)
	}
}

func TestNoncesComeBackPageByPage(t *testing.T) {
	o, table := newObject(), wire.NewNonceTable(3*pageRows)
	for i := range 2*pageRows + 1 {
		if err := table.Add("signer", wire.NewNonce(), o.now.Add(time.Duration(i)*time.Millisecond)); err != nil {
			t.Fatal(err)
		}
	}
	rows := must(openJournal(o.stored, "", table)).changes("", o.now, o.now, false).Put
	restored := wire.NewNonceTable(3 * pageRows)
	again := must(openJournal(stored{rows: rows}, "", restored)).changes("", o.now, o.now, false).Put
	if !slices.Equal(restored.Entries(), table.Entries()) || len(again) > 0 {
		t.Errorf("%d nonces came back, and %d were written again", restored.Len(o.now), len(again))
	}
}

func TestBacklogShedsSignalsAndThenItsReader(t *testing.T) {
	o := newObject()
	a, slow := o.join(), o.join()
	o.backlogs = map[reducer.ConnID]int{slow.socket: front.MaxBacklogBytes}
	if got := o.send(a, o.offer(a, slow, 0)).Effects; len(got) != 0 {
		t.Errorf("got %v", got)
	}
	o.effects = nil
	c := o.join()
	if !slices.ContainsFunc(o.effects, func(e Effect) bool { return e.Socket == slow.socket && strings.Contains(e.Text, "peer-joined") }) {
		t.Errorf("a roster update was shed: %v", o.effects)
	}
	o.backlogs[slow.socket] *= 2
	got := o.send(c, wire.Leave{Sender: c.key.ID()}).Effects
	want := []Effect{{slow.socket, closeTryLater, front.ReasonSlowReader}, {a.socket, 0, string(must(wire.EncodeFrame(wire.PeerLeft{Peer: slow.key.ID()})))}}
	if len(got) != 4 || !slices.Equal(got[2:], want) {
		t.Errorf("got %v", got)
	}
}

func TestCacheForgetsEvictedObjects(t *testing.T) {
	o := newObject()
	a := o.join()
	for i := range cacheBudget / roomWeight {
		o.engine.rooms.put(strconv.Itoa(i), &room{journal: &journal{}}, o.now)
	}
	if _, kept := o.engine.rooms.rooms.Peek(o.instance); kept || o.engine.rooms.weight > cacheBudget {
		t.Fatalf("the cache weighs %d", o.engine.rooms.weight)
	}
	if got := o.send(a, o.offer(a, a, 0)).Effects; len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestLedgerErasesItselfOnceNothingIsLive(t *testing.T) {
	key := identity.Generate()
	proof := wire.SignProof(key, wire.TURNRoom, newObject().now.Add(wire.Freshness), wire.NewNonce())
	token := string(wire.EncodeTokenRequest(wire.TokenRequest{PeerID: key.ID(), Proof: proof}))
	for kind, again := range map[Kind]int{countConnect: 429, countToken: 429, grantToken: 409} {
		o, visit := newObject(), Event{Kind: kind, Token: token}
		o.report(visit, nil)
		o.sleep(Tidy, time.Minute)
		if got := o.report(visit, nil).Answer; got.Status != again {
			t.Errorf("%s in the minute's last instant: %+v", kind, got)
		}
		if o.sleep(Tidy, time.Millisecond); o.alarm != 0 || len(o.stored.rows) > 0 {
			t.Errorf("%s: alarm %d, rows %v", kind, o.alarm, o.stored.rows)
		}
	}
}

func FuzzStoredRow(f *testing.F) {
	o := newObject()
	o.join()
	for key, value := range o.stored.rows {
		f.Add(key, value)
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		for _, kind := range []Kind{Alarm, Tidy} {
			reply, err := New().Handle(Event{Kind: kind, Now: o.now.UnixMilli()}, nil, stored{rows: map[string]string{key: value}})
			if len(reply.Effects) > 0 {
				t.Errorf("an object without sockets got %+v, %v", reply, err)
			}
		}
	})
}
