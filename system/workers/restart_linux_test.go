//go:build system

package workers

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

// hibernate takes every object out of memory, and leaves the sockets open.
func (w *workerd) hibernate(r room) { w.probe("evict", r) }

func TestHibernationKeepsOrderNoncesAndWindows(t *testing.T) {
	t.Parallel()
	w := startWorkerd(t, options{Probe: true})
	r := w.newRoom()
	a := r.join()
	b, early := r.arriveEarly(a)
	c := r.join(a, b)
	signal := a.reaches(b)
	c.spend()
	c.reaches(a)
	pending, life := r.dial(identity.Generate()), w.probe("inspect", r).Life

	w.hibernate(r)
	a.send(signal)
	a.reaches(b)
	if w.probe("inspect", r).Life == life {
		t.Fatal("the object was not rebuilt")
	}
	pending.send(r.registerFrame(pending.key, time.Now()))
	pending.expect(encode(wire.RoomState{Peers: ids(a, b, c, pending)}))
	a.expect(encode(wire.PeerJoined{Peer: pending.key.ID()}))

	w.hibernate(r)
	b.send(early...) // A second register, unless it is still known as a copy.
	b.reaches(a)
	c.expectSpent(a)

	w.hibernate(r)
	check(t, pending.ws.CloseNow())
	a.expect(encode(wire.PeerLeft{Peer: pending.key.ID()}))
	r.expectRefusal(a.proof, wire.CodeRegisterRejected)
}

func TestAlarmWakesAHibernatingRoom(t *testing.T) {
	t.Parallel()
	w := startWorkerd(t, options{Probe: true})
	r := w.newRoom()
	idle := r.dial(nil)
	if rows := w.probe("inspect", r).Rows; len(rows) != 1 {
		t.Errorf("a room with one socket stores %v", rows)
	}
	w.hibernate(r)
	idle.expectClose(wire.CodeRegisterTimeout)
	if rows := w.probe("inspect", r).Rows; len(rows) != 0 {
		t.Errorf("an empty room stores %v", rows)
	}
}

func TestCrashKeepsOrderNoncesAndCounters(t *testing.T) {
	t.Parallel()
	w := startWorkerd(t, options{Variables: variables})
	r := w.newRoom()
	a, b := r.pair()
	gone := r.join(a, b)
	signal, token, busy := a.reaches(b), tokenRequest(a.key, time.Now()), from(newAddress())
	r.expectStatus(r.request("POST", wire.TURNRoom, busy, token), http.StatusOK)
	for range rateLimit {
		r.newRoom().upgrade(nil, busy)
	}

	w.kill()
	w.start()
	b = r.register(b.key, ids(a, b, gone)...) // The first to return does not become the host.
	r.expectRefusal(a.proof, wire.CodeRegisterRejected)
	a = r.register(a.key, ids(a, b, gone)...)
	a.send(signal)
	a.reaches(b)
	r.expectStatus(r.request("POST", wire.TURNRoom, busy, token), http.StatusConflict)
	_, got := r.upgrade(nil, busy)
	r.expectStatus(got, http.StatusTooManyRequests)
	for _, p := range []*peer{a, b} {
		p.expect(encode(wire.PeerLeft{Peer: gone.key.ID()}))
	}
	r.join(a, b)
}

func TestFailedWriteForwardsNothing(t *testing.T) {
	t.Parallel()
	for name, breakWrites := range map[string]func(*workerd, room){
		// The first fails after the adapter has called send, and the second before.
		"at the commit":    func(w *workerd, _ room) { w.limitFiles(0) },
		"at the statement": func(w *workerd, r room) { w.probe("refuse-writes", r) },
	} {
		t.Run(name, func(t *testing.T) {
			w := startWorkerd(t, options{Probe: true})
			r := w.newRoom()
			a, b := r.pair()
			before, during := a.reaches(b), a.offer(b, "during")
			breakWrites(w, r)
			a.send(during)
			_ = b.expectEnd()
			_ = a.expectEnd() // So its sender knows.

			w.limitFiles(unix.RLIM_INFINITY)
			b = r.register(b.key, ids(a, b)...)
			a = r.register(a.key, ids(a, b)...)
			a.send(before, during, during)
			b.expect(during)
			a.reaches(b)
		})
	}
}

func TestRequestThatCannotBeCountedIsRefused(t *testing.T) {
	t.Parallel()
	w := startWorkerd(t, options{Variables: variables})
	r := w.newRoom()
	token := tokenRequest(r.join().key, time.Now())
	w.limitFiles(0)
	_, got := r.upgrade(nil, from(newAddress()))
	r.expectStatus(got, http.StatusServiceUnavailable)
	r.expectStatus(r.request("POST", wire.TURNRoom, from(newAddress()), token), http.StatusServiceUnavailable)
}

func TestStorageHoldsNoDescriptionOrInvite(t *testing.T) {
	t.Parallel()
	w := startWorkerd(t, options{Probe: true})
	r := w.newRoom()
	a, b := r.pair()
	short := strings.ToUpper(strings.TrimPrefix(string(r.scope), "room:")[:2]) + "-K7QM-92XD"
	a.send(encode(wire.Codes{Sender: a.key.ID(), Codes: []wire.AccessCode{{Short: short, Invite: "an invite"}}}))
	a.reaches(b)
	rows := w.probe("inspect", r).Rows
	if text := fmt.Sprint(rows); len(rows) != 4 || strings.Contains(text, "an invite") || strings.Contains(text, "v=0") {
		t.Errorf("want the seats and three nonces, got %v", text)
	}
}

func TestOnlyCloudflaresAddressCounts(t *testing.T) {
	t.Parallel()
	r := startWorkerd(t, options{Variables: map[string]string{"RATE_LIMIT_PER_MIN": "1"}}).newRoom()
	for _, want := range []int{http.StatusSwitchingProtocols, http.StatusTooManyRequests} {
		_, got := r.upgrade(nil, http.Header{"Cf-Connecting-Ip": {"192.0.2.1"}, "X-Forwarded-For": {newAddress()}, "X-Real-Ip": {newAddress()}})
		r.expectStatus(got, want)
	}
	r.expectStatus(r.request("POST", wire.TURNRoom, from(newAddress()), "{}"), http.StatusNotFound) // No TURN is set up.
}

func TestWrongSettingIsNamed(t *testing.T) {
	t.Parallel()
	w := startWorkerd(t, options{Variables: map[string]string{"RATE_LIMIT_PER_MIN": "many"}})
	if got := w.request("GET", "/ws", nil, ""); got.status != http.StatusInternalServerError || !strings.Contains(got.body, "RATE_LIMIT_PER_MIN") {
		t.Errorf("got %+v", got)
	}
}
