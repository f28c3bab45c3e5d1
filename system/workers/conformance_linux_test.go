//go:build system

package workers

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server"
)

const (
	rateLimit  = 3
	turnSecret = "a secret of the tests"
	turnURL    = "turn:127.0.0.1:3478"
)

// variables are pasted untidily.
var variables = map[string]string{
	"RATE_LIMIT_PER_MIN": " " + strconv.Itoa(rateLimit) + "\r\n",
	"TURN_SHARED_SECRET": `"` + turnSecret + `"`,
	"TURN_URLS":          "stun:127.0.0.1, " + turnURL + " ,",
}

var suite = map[string]func(*testing.T, room){
	"RegisterDeadline": registerDeadline,
	"RosterAndLeaving": rosterAndLeaving,
	"BadRegisters":     badRegisters,
	"Superseding":      superseding,
	"FullRoom":         fullRoom,
	"Signals":          signals,
	"FrameLimits":      frameLimits,
	"StalledReader":    stalledReader,
	"EarlyHeader":      earlyHeader,
	"ConnectionRate":   connectionRate,
	"Tokens":           tokens,
	"OtherRequests":    otherRequests,
}

func TestConformance(t *testing.T) {
	t.Parallel()
	handler := must(server.New(server.Config{RateLimitPerMin: rateLimit, TrustProxy: true, TURNSecret: turnSecret, TURNURLs: []string{turnURL}}))
	native := httptest.NewServer(handler)
	t.Cleanup(func() {
		native.Close()
		check(t, handler.Close())
	})
	hosts := map[string]string{"go": native.Listener.Addr().String(), "workerd": startWorkerd(t, options{Variables: variables}).host}
	for name, test := range suite {
		for kind, host := range hosts {
			t.Run(name+"/"+kind, func(t *testing.T) {
				t.Parallel()
				test(t, site{t, host}.newRoom())
			})
		}
	}
}

// Silence ends a socket that has not registered, and no other.
func registerDeadline(_ *testing.T, r room) {
	a, b := r.pair()
	r.dial(nil).expectClose(wire.CodeRegisterTimeout)
	a.reaches(b)
}

func rosterAndLeaving(t *testing.T, r room) {
	a, b := r.pair()
	c := r.join(a, b)
	d := r.join(a, b, c)
	b.send(encode(wire.Leave{Sender: a.key.ID()})) // In another's name.
	b.reaches(a)
	a.send(encode(wire.Leave{Sender: a.key.ID()}))
	a.expectClose(wire.CodeLeft)
	for _, p := range []*peer{b, c, d} {
		p.expect(encode(wire.PeerLeft{Peer: a.key.ID()}))
	}
	check(t, c.ws.Close(websocket.StatusNormalClosure, ""))
	b.expect(encode(wire.PeerLeft{Peer: c.key.ID()}))
	check(t, d.ws.CloseNow())
	b.expect(encode(wire.PeerLeft{Peer: d.key.ID()}))
	r.join(b)
}

func badRegisters(_ *testing.T, r room) {
	a, key := r.join(), identity.Generate()
	proof := wire.SignProof(key, string(r.scope), time.Now(), wire.NewNonce())
	r.expectRefusal(encode(wire.Register{Sender: a.key.ID(), PeerID: key.ID(), Proof: &proof}), wire.CodeSenderMismatch)
	r.expectRefusal(encode(wire.Leave{Sender: key.ID()}), wire.CodeNotRegistered)
	for _, frame := range [][]byte{
		encode(wire.Register{Sender: key.ID(), PeerID: key.ID()}),
		encode(wire.Register{Sender: a.key.ID(), PeerID: a.key.ID(), Proof: &proof}),
		r.registerFrame(key, time.Now().Add(-time.Minute)),
		r.newRoom().registerFrame(key, time.Now()),
		a.proof,
	} {
		r.expectRefusal(frame, wire.CodeRegisterRejected)
	}
	a.send(r.registerFrame(a.key, time.Now()))
	a.expectClose(wire.CodeRegisterRejected)
	r.expectRefusal(a.proof, wire.CodeRegisterRejected) // The room is empty, but remembers.
	for _, scope := range []wire.Scope{"", wire.TURNRoom, "room:lobby"} {
		room{r.site, scope}.dial(nil).expectClose(wire.CodeRegisterRejected)
	}
}

func superseding(_ *testing.T, r room) {
	a, b := r.pair()
	again := r.register(a.key, ids(a, b)...)
	a.expectClose(wire.CodeSuperseded)
	again.reaches(b)
	b.reaches(again)
}

func fullRoom(_ *testing.T, r room) {
	r.scope = wire.Scope("match:" + strings.Repeat(strings.ReplaceAll(string(wire.NewRoomID()), "-", ""), 2))
	var members []*peer
	for range wire.MaxPeers {
		members = append(members, r.join(members...))
	}
	r.expectRefusal(r.registerFrame(identity.Generate(), time.Now()), wire.CodeRoomFull)
	r.register(members[7].key, ids(members...)...)
}

func signals(t *testing.T, r room) {
	a, b := r.pair()
	late := identity.Generate()
	a.send(
		a.reaches(b),
		bytes.Replace(a.offer(b, "true"), []byte("true"), []byte("fake"), 1),
		r.offerAt(a.key, b.key, "stale", time.Now().Add(-time.Minute)),
		r.offerAt(late, b.key, "another's", time.Now()),
		r.newRoom().offerAt(a.key, b.key, "elsewhere", time.Now()),
		[]byte(`{"type":"unknown"}`), []byte("{"), nil,
	)
	for _, sdp := range []string{"é😀\u2028\ufeff\"\\\r\n", strings.Repeat("s", 131072)} {
		signal := a.offer(b, sdp)
		a.send(signal)
		b.expect(signal)
	}
	binary := a.offer(b, "binary")
	check(t, a.ws.Write(t.Context(), websocket.MessageBinary, binary))
	b.expect(binary)

	unheard := r.offerAt(a.key, late, "v=0", time.Now())
	a.send(unheard)
	a.expect(encode(wire.Error{Code: wire.CodeTargetNotFound}))
	c := r.register(late, a.key.ID(), b.key.ID(), late.ID())
	a.send(unheard)
	c.expect(unheard)
}

// spend leaves a registered socket one more frame this minute.
func (p *peer) spend() { p.send(slices.Repeat([][]byte{[]byte("{}")}, 1200-2)...) }

// expectSpent checks that a signal is ignored. Its sender then hangs up, which shows that it was read.
func (p *peer) expectSpent(to *peer) {
	p.tb.Helper()
	p.send(p.offer(to, "one too many"))
	check(p.tb, p.ws.Close(websocket.StatusNormalClosure, ""))
	to.expect(encode(wire.PeerLeft{Peer: p.key.ID()}))
}

func frameLimits(t *testing.T, r room) {
	a, b := r.pair()
	b.spend()
	b.reaches(a)
	b.expectSpent(a)

	c := r.join(a)
	c.send(bytes.Repeat([]byte("é"), wire.MaxFrameBytes/2))
	c.reaches(a)
	c.send(bytes.Repeat([]byte("é"), wire.MaxFrameBytes/2+1))
	if got := c.expectEnd(); got.Code != websocket.StatusMessageTooBig {
		t.Errorf("got %v for a frame over the limit", got)
	}
	a.expect(encode(wire.PeerLeft{Peer: c.key.ID()}))

	// Whether text that is not UTF-8 also ends its socket is up to the runtime.
	d := r.join(a)
	d.send(bytes.Replace(d.offer(a, "true"), []byte("true"), []byte("\xff"), 1), encode(wire.Leave{Sender: d.key.ID()}))
	_ = d.expectEnd()
	a.expect(encode(wire.PeerLeft{Peer: d.key.ID()}))
}

// A reader that stalls neither holds up its room nor has everything kept for it.
func stalledReader(t *testing.T, r room) {
	const sent = 100 // 13 MB, which is more than the kernel takes.
	a, stalled := r.pair()
	for range sent {
		a.send(a.offer(stalled, strings.Repeat("s", 131072)))
	}
	a.reaches(a)
	last := a.offer(stalled, "last")
	a.send(last)
	got := 0
	// The Go server may have dropped the reader by now.
	for frame, err := stalled.read(); err == nil && !bytes.Equal(frame, last); frame, err = stalled.read() {
		got++
	}
	if got == 0 || got == sent {
		t.Errorf("%d of %d signals were kept", got, sent)
	}
}

// arriveEarly upgrades with a register and an offer in the header, and returns those frames.
func (r room) arriveEarly(host *peer) (*peer, [][]byte) {
	r.tb.Helper()
	key, header := identity.Generate(), from(newAddress())
	frames := [][]byte{r.registerFrame(key, time.Now()), r.offerAt(key, host.key, "early", time.Now())}
	value, _ := wire.EncodeEarly(frames)
	header.Set(wire.EarlyHeader, value)
	p, got := r.upgrade(key, header)
	r.expectStatus(got, http.StatusSwitchingProtocols)
	host.expect(encode(wire.PeerJoined{Peer: key.ID()}), frames[1])
	p.expect(encode(wire.RoomState{Peers: ids(host, p)}))
	return p, frames
}

func earlyHeader(_ *testing.T, r room) {
	host := r.join()
	guest, frames := r.arriveEarly(host)
	guest.send(frames...)
	guest.reaches(host)

	header := from(newAddress())
	header.Set(wire.EarlyHeader, "not base64!")
	p, _ := r.upgrade(identity.Generate(), header)
	p.send(r.registerFrame(p.key, time.Now()))
	p.expect(encode(wire.RoomState{Peers: ids(host, guest, p)}))
}

func connectionRate(t *testing.T, r room) {
	network, host := strings.TrimSuffix(newAddress(), "1"), r.join()
	for i := range rateLimit {
		r.expectStatus(r.request("POST", "/ws", from(network+"1"), ""), http.StatusNoContent)
		_, got := r.newRoom().upgrade(nil, from(network+strconv.Itoa(i+1)))
		r.expectStatus(got, http.StatusSwitchingProtocols)
		if _, err := http.ParseTime(got.header.Get("Date")); err != nil {
			t.Errorf("the upgrade has no date: %v", got.header)
		}
	}
	header := from(network + "99")
	early, _ := wire.EncodeEarly([][]byte{r.registerFrame(identity.Generate(), time.Now())})
	header.Set(wire.EarlyHeader, early)
	_, refused := r.upgrade(nil, header)
	for _, got := range []answer{refused, r.request("POST", "/ws", header, "")} {
		r.expectStatus(got, http.StatusTooManyRequests)
		if seconds, _ := strconv.Atoi(got.header.Get("Retry-After")); seconds < 1 || seconds > 61 || got.header.Get("Date") == "" {
			t.Errorf("headers of a refusal: %v", got.header)
		}
	}
	r.join(host) // The refused register did nothing.
	r.expectStatus(r.request("POST", wire.TURNRoom, header, tokenRequest(host.key, time.Now())), http.StatusOK)
}

func tokens(t *testing.T, r room) {
	key, address := identity.Generate(), newAddress()
	ask := func(address, body string, status int) string {
		t.Helper()
		got := r.request("POST", wire.TURNRoom, from(address), body)
		if got.status != status || got.header.Get("Access-Control-Allow-Origin") != "*" || got.header.Get("Cache-Control") != "no-store" {
			t.Fatalf("got %+v, want status %d", got, status)
		}
		return got.body
	}
	request := tokenRequest(key, time.Now())
	padded := request + strings.Repeat(" ", wire.MaxTokenRequestBytes-len(request))
	ask(address, padded+" ", http.StatusRequestEntityTooLarge)
	ask(address, `{"peerId":"x"}`, http.StatusBadRequest)

	token := must(wire.ParseTokenReply([]byte(ask(address, padded, http.StatusOK))))
	mac := hmac.New(sha1.New, []byte(turnSecret))
	mac.Write([]byte(token.Username))
	expiry, holder, _ := strings.Cut(token.Username, ":")
	if token.Credential != base64.StdEncoding.EncodeToString(mac.Sum(nil)) || holder != string(key.ID()) ||
		must(strconv.ParseInt(expiry, 10, 64)) < time.Now().Unix() || token.TTLSec != 300 || !slices.Equal(token.URLs, []string{turnURL}) {
		t.Errorf("got %+v", token)
	}
	for _, c := range []struct {
		address, body string
		status        int
		want          string
	}{
		{address, request, http.StatusConflict, `{"error":"nonce-replayed"}`},
		{newAddress(), request, http.StatusConflict, `{"error":"nonce-replayed"}`},
		{address, tokenRequest(key, time.Now().Add(-time.Minute)), http.StatusForbidden, `{"error":"invalid-proof"}`},
		{address, tokenRequest(key, time.Now()), http.StatusTooManyRequests, ""},
		{address, "", http.StatusBadRequest, ""},
	} {
		if got := ask(c.address, c.body, c.status); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func otherRequests(_ *testing.T, r room) {
	for request, status := range map[string]int{
		"GET /":               http.StatusNotFound,
		"GET /ws":             http.StatusUpgradeRequired,
		"GET /turn-token":     http.StatusNotFound,
		"OPTIONS /turn-token": http.StatusNoContent,
	} {
		method, path, _ := strings.Cut(request, " ")
		r.expectStatus(r.request(method, path, from(newAddress()), ""), status)
	}
}
