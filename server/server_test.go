package server

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const testPath = "/ws?room=" + string(testScope)

func withEarly(frames ...[]byte) websocket.DialOptions {
	value, _ := wire.EncodeEarly(frames)
	return websocket.DialOptions{HTTPHeader: http.Header{wire.EarlyHeader: {value}}}
}

func TestNewRefusesBadConfig(t *testing.T) {
	for _, config := range []Config{{RateLimitPerMin: -1}, {PeerTimeout: -1}, {MaxConnections: -1}, {TURNURLs: []string{"turn:"}}} {
		if _, err := New(config); err == nil {
			t.Errorf("accepted %+v", config)
		}
	}
}

func TestUpgradeIsDatedByTheConfiguredClock(t *testing.T) {
	fast := func() time.Time { return time.Now().Add(5 * time.Minute) }
	inBubble(t, Config{Now: fast}, func(t *testing.T, h *harness) {
		_, status, header := h.dial(testPath, websocket.DialOptions{})
		if date, err := http.ParseTime(header.Get("Date")); status != http.StatusSwitchingProtocols || !date.Equal(fast()) {
			t.Errorf("status %d, date %v, %v", status, date, err)
		}
	})
}

func TestEarlyFramesActOnce(t *testing.T) {
	inBubble(t, Config{}, func(_ *testing.T, h *harness) {
		host, key := h.registered().listen(0), identity.Generate()
		register, offer := registerFrame(key, testScope), offerFrame(key, host.key, testScope, "early")
		joiner, _, _ := h.dial(testPath, withEarly(register, offer))
		joiner.listen(0).expect(encode(wire.RoomState{Peers: []identity.PeerID{host.key.ID(), key.ID()}}))
		host.expect(encode(wire.PeerJoined{Peer: key.ID()}), offer)

		later := offerFrame(key, host.key, testScope, "later")
		joiner.send(register)
		joiner.send(offer)
		joiner.send(later)
		joiner.expect()
		host.expect(later)
	})
}

func TestEarlyFramesOfARefusedUpgradeDoNothing(t *testing.T) {
	inBubble(t, Config{RateLimitPerMin: 2}, func(t *testing.T, h *harness) {
		host := h.registered().listen(0)
		early := withEarly(registerFrame(identity.Generate(), testScope))

		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://signal.test"+testPath, nil))
		request.Header = early.HTTPHeader
		reply := must(h.http.Do(request))
		defer func() { _ = reply.Body.Close() }()
		_, status, _ := h.dial(testPath, early)
		if reply.StatusCode != http.StatusUpgradeRequired || status != http.StatusTooManyRequests {
			t.Errorf("statuses %d and %d", reply.StatusCode, status)
		}
		host.expect()
	})
}

func TestMangledEarlyHeaderIsIgnored(t *testing.T) {
	inBubble(t, Config{}, func(_ *testing.T, h *harness) {
		c, _, _ := h.dial(testPath, websocket.DialOptions{HTTPHeader: http.Header{wire.EarlyHeader: {"%%%"}}})
		c.listen(0).send(registerFrame(c.key, testScope))
		c.expect(encode(wire.RoomState{Peers: []identity.PeerID{c.key.ID()}}))
	})
}

func TestSilentPeerThatAnswersPingsStays(t *testing.T) {
	inBubble(t, Config{}, func(_ *testing.T, h *harness) {
		c := h.registered().listen(0)
		time.Sleep(time.Hour)
		c.expect()
	})
}

func TestLargestDescriptionArrivesWhole(t *testing.T) {
	inBubble(t, Config{}, func(_ *testing.T, h *harness) {
		from, to := h.registered().listen(0), h.registered().listen(0)
		offer := offerFrame(from.key, to.key, testScope, strings.Repeat("é", wire.MaxSDPBytes/2))
		from.send(offer)
		to.expect(offer)
	})
}

func TestStalledReaderIsDroppedWithoutStallingItsRoom(t *testing.T) {
	inBubble(t, Config{}, func(_ *testing.T, h *harness) {
		other, sender := h.registered().listen(0), h.registered().listen(0)
		stalled := h.registered()
		_, _ = other.take()
		for range 20 {
			sender.send(offerFrame(sender.key, stalled.key, testScope, strings.Repeat("x", wire.MaxSDPBytes)))
		}
		offer := offerFrame(sender.key, other.key, testScope, "v=0")
		sender.send(offer)
		other.expect(offer) // No virtual time has passed.

		time.Sleep(writeTimeout)
		other.expect(encode(wire.PeerLeft{Peer: stalled.key.ID()}))
	})
}

func TestFloodedReaderStaysAndHearsOthers(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, h *harness) {
		flooder, friend := h.registered().listen(0), h.registered().listen(0)
		target := h.registered().listen(8 << 10) // One of the flood's frames takes it 16 seconds.
		var offers [][]byte
		for range 12 {
			for range 10 {
				flooder.send(offerFrame(flooder.key, target.key, testScope, strings.Repeat("x", wire.MaxSDPBytes)))
			}
			offers = append(offers, offerFrame(friend.key, target.key, testScope, "v=0"))
			friend.send(offers[len(offers)-1])
			time.Sleep(20 * time.Second)
		}
		time.Sleep(3 * time.Minute)
		frames, err := target.take()
		frames = slices.DeleteFunc(frames, func(frame []byte) bool { return len(frame) > wire.MaxSDPBytes })
		if err != nil || !slices.EqualFunc(frames, offers, bytes.Equal) {
			t.Errorf("got %d of %d offers, ended: %v", len(frames), len(offers), err)
		}
	})
}

func TestReaderFarBehindOnTheServersOwnFramesIsDropped(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, h *harness) {
		c := h.registered()
		synctest.Wait()
		h.server.mu.Lock()
		for socket := range h.server.sockets {
			for range 6 {
				socket.send(make([]byte, wire.MaxFrameBytes), 0)
			}
		}
		h.server.mu.Unlock()
		if _, err := c.listen(0).take(); websocket.CloseStatus(err) != websocket.StatusTryAgainLater {
			t.Errorf("ended: %v", err)
		}
	})
}

func TestCloseEndsEverySocketInSilence(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, h *harness) {
		pending, _, _ := h.dial(testPath, websocket.DialOptions{})
		clients := []*client{pending.listen(0), h.registered().listen(0), h.registered().listen(0)}
		h.registered() // It never reads its close frame.
		for _, c := range clients {
			_, _ = c.take()
		}

		start := time.Now()
		if err := h.server.Close(); err != nil || time.Since(start) > shutdownGrace {
			t.Errorf("Close took %v of virtual time: %v", time.Since(start), err)
		}
		for _, c := range clients {
			if frames, err := c.take(); len(frames) > 0 || websocket.CloseStatus(err) != websocket.StatusGoingAway {
				t.Errorf("got %s, ended: %v", frames, err)
			}
		}
		if _, status, _ := h.dial(testPath, websocket.DialOptions{}); status != http.StatusServiceUnavailable {
			t.Errorf("status after Close = %d", status)
		}
		h.expectEmptyTables()
	})
}

func TestEmptiedRoomIsFreedWithItsNonces(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, h *harness) {
		if err := h.registered().ws.Close(websocket.StatusNormalClosure, ""); err != nil {
			t.Fatal(err)
		}
		h.dial("/ws?room=lobby", websocket.DialOptions{})
		time.Sleep(wire.NonceLifetime + time.Second)
		h.expectEmptyTables()
	})
}

func (h *harness) expectEmptyTables() {
	h.t.Helper()
	s := h.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.rooms)+len(s.sockets)+len(s.roomPlaces.held)+len(s.socketPlaces.held) > 0 {
		h.t.Errorf("left: rooms %v, sockets %v, places %v and %v", s.rooms, s.sockets, s.roomPlaces, s.socketPlaces)
	}
}

func TestPagesCanReadEveryTokenAnswer(t *testing.T) {
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	now := time.Now()
	server := must(New(Config{RateLimitPerMin: 1, TURNSecret: "hunter2", TURNURLs: []string{"turn:relay.test"}, Logger: logger, Now: func() time.Time { return now }}))
	defer func() { _ = server.Close() }()
	key := identity.Generate()
	body := wire.EncodeTokenRequest(wire.TokenRequest{PeerID: key.ID(), Proof: wire.SignProof(key, wire.TURNRoom, now, wire.NewNonce())})
	for _, c := range []struct {
		method string
		status int
		header string
	}{
		{http.MethodOptions, http.StatusNoContent, "Access-Control-Allow-Headers"},
		{http.MethodPost, http.StatusOK, "Cache-Control"},
		{http.MethodPost, http.StatusTooManyRequests, "Retry-After"},
		{http.MethodGet, http.StatusNotFound, "Date"},
	} {
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), c.method, wire.TURNRoom, bytes.NewReader(body)))
		if header := reply.Header(); reply.Code != c.status || header.Get("Access-Control-Allow-Origin") != "*" || header.Get(c.header) == "" {
			t.Errorf("%s: status %d, headers %v", c.method, reply.Code, header)
		}
	}
	if strings.Contains(log.String(), "hunter2") {
		t.Error("the secret was logged")
	}
}

func TestMountTakesOnlyTheServersPaths(t *testing.T) {
	const app = http.StatusTeapot
	for config, preflightOfTokens := range map[*Config]int{{}: app, new(privateConfig(&memoryStore{})): http.StatusNoContent} {
		server, mux := must(New(*config)), http.NewServeMux()
		defer server.Close()
		for _, pattern := range []string{"GET /", "POST /api/", "OPTIONS /"} {
			mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(app) })
		}
		server.Mount(mux)
		for request, want := range map[string]int{
			"OPTIONS /turn-token": http.StatusNoContent, "POST /api/redeem-code": http.StatusBadRequest,
			"OPTIONS /api/tokens": preflightOfTokens, "POST /api/scores": app, "GET /ws/more": app,
		} {
			method, path, _ := strings.Cut(request, " ")
			reply := httptest.NewRecorder()
			if mux.ServeHTTP(reply, httptest.NewRequest(method, path, nil)); reply.Code != want {
				t.Errorf("%s: status %d, want %d", request, reply.Code, want)
			}
		}
	}
}
