package server

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/internal/wire"
)

// memberFrom registers a listening client, and discards what it has heard.
func (h *harness) memberFrom(address string, scope Scope) *client {
	h.t.Helper()
	c, status, _ := h.dial("/ws?room="+string(scope), forwardedFor(address))
	if c == nil {
		h.t.Fatalf("status %d", status)
	}
	c.listen(0).send(registerFrame(c.key, scope))
	_, _ = c.take()
	return c
}

func (c *client) expectOnlyClose(status websocket.StatusCode, reason wire.Code) {
	c.t.Helper()
	frames, err := c.take()
	if closed, _ := errors.AsType[websocket.CloseError](err); len(frames) > 0 || closed.Code != status || closed.Reason != string(reason) {
		c.t.Errorf("got %s, then %v", frames, err)
	}
}

func (h *harness) expectStatus(address string, scope Scope, want int) {
	h.t.Helper()
	if _, status, _ := h.dial("/ws?room="+string(scope), forwardedFor(address)); status != want {
		h.t.Errorf("%s: status %d, want %d", address, status, want)
	}
}

func TestOnlyListedProxiesAreBelieved(t *testing.T) {
	config := &Config{Proxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	for _, c := range []struct {
		remote    string
		forwarded []string
		want      string
	}{
		{"192.0.2.1:1", []string{"192.0.2.66, 10.0.0.2"}, "192.0.2.1"},
		{"10.0.0.1:1", []string{"192.0.2.66, 192.0.2.9"}, "192.0.2.9"},
		{"10.0.0.1:1", []string{"10.0.0.3, 192.0.2.66, 192.0.2.9", "10.0.0.2"}, "192.0.2.9"},
		{"10.0.0.1:1", []string{"192.0.2.66, unknown, 10.0.0.2"}, "10.0.0.2"},
		{"10.0.0.1:1", []string{"10.0.0.2"}, "10.0.0.2"},
		{"10.0.0.1:1", nil, "10.0.0.1"},
	} {
		request := &http.Request{RemoteAddr: c.remote, Header: http.Header{"X-Forwarded-For": c.forwarded}}
		if got := clientAddress(request, config); got.Addr().String() != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestMaxPerAddress(t *testing.T) {
	inBubble(t, Config{MaxPerAddress: 1, TrustProxy: true}, func(_ *testing.T, h *harness) {
		first := h.memberFrom("2001:db8::1", testScope)
		h.expectStatus("2001:db8::2", testScope, http.StatusServiceUnavailable)
		h.memberFrom("192.0.2.1", testScope)
		first.send(encode(wire.Leave{Sender: first.key.ID()}))
		_, _ = first.take()
		h.memberFrom("2001:db8::2", testScope)
	})
}

type silentConn struct {
	net.Conn
	from   string
	closed bool
}

func (c *silentConn) Close() error { c.closed = true; return nil }
func (c *silentConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(c.from), 1))
}

func TestSilentConnectionsAreCapped(t *testing.T) {
	s := must(New(Config{MaxConnections: 936, MaxPerAddress: 6, Proxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.1/32")}}))
	defer s.Close()
	flood := func(from string) (kept []net.Conn) {
		for range 2000 {
			conn := &silentConn{from: from}
			if s.ConnState(conn, http.StateNew); conn.closed {
				s.ConnState(conn, http.StateClosed)
			} else {
				kept = append(kept, conn)
			}
		}
		return kept
	}
	client, proxy := flood("192.0.2.1"), flood("10.0.0.1")
	s.ConnState(client[0], http.StateHijacked)
	s.ConnState(client[1], http.StateIdle)
	s.ConnState(proxy[0], http.StateClosed)
	if later := flood("192.0.2.2"); len(client) != 70 || len(proxy) != 930 || len(later) != 2 || s.Stats().Turnaways != 6000-1002 {
		t.Errorf("kept %d, %d and %d; %+v", len(client), len(proxy), len(later), s.Stats())
	}
}

func TestBanningAnAddress(t *testing.T) {
	inBubble(t, Config{TrustProxy: true}, func(t *testing.T, h *harness) {
		inRange, sameSubscriber := h.memberFrom("192.0.2.77", testScope), h.memberFrom("2001:db8::1", wire.NewRoomID().Scope())
		bystander := h.memberFrom("198.51.100.1", testScope)
		_, _ = inRange.take()

		h.server.SetBans(Bans{Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.9/24"), netip.MustParsePrefix("2001:db8::2/128")}})
		inRange.expectOnlyClose(websocket.StatusPolicyViolation, wire.CodeBanned)
		sameSubscriber.expectOnlyClose(websocket.StatusPolicyViolation, wire.CodeBanned)
		bystander.expect(encode(wire.PeerLeft{Peer: inRange.key.ID()}))
		h.expectStatus("198.51.100.1, 192.0.2.77", testScope, http.StatusForbidden)

		request := must(http.NewRequest(http.MethodPost, "http://signal.test/turn-token", nil))
		request.Header = http.Header{"X-Forwarded-For": {"192.0.2.77"}, "Origin": {"https://game.test"}}
		response := must(h.http.Do(request))
		defer response.Body.Close()
		if response.StatusCode != http.StatusForbidden || response.Header.Get("Access-Control-Allow-Origin") == "" {
			t.Errorf("a page's token request: %v", response)
		}
		h.server.SetBans(Bans{})
		h.memberFrom("192.0.2.77", testScope)
	})
}

func TestListingAndClosingARoom(t *testing.T) {
	inBubble(t, Config{TrustProxy: true}, func(t *testing.T, h *harness) {
		const otherScope Scope = "room:ffffffff-e89b-42d3-a456-426614174000"
		a, b, other := h.memberFrom("192.0.2.1", testScope), h.memberFrom("192.0.2.2", testScope), h.memberFrom("192.0.2.3", otherScope)
		b.send(offerFrame(b.key, a.key, testScope, "v=0"))
		_, _ = a.take()
		want := []RoomInfo{
			{testScope, []Member{{a.key.ID(), netip.MustParsePrefix("192.0.2.1/32")}, {b.key.ID(), netip.MustParsePrefix("192.0.2.2/32")}}},
			{otherScope, []Member{{other.key.ID(), netip.MustParsePrefix("192.0.2.3/32")}}},
		}
		if got := h.server.Rooms(); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v", got)
		}

		h.server.SetBans(Bans{Rooms: []Scope{testScope}})
		a.expectOnlyClose(websocket.StatusPolicyViolation, wire.CodeRoomClosed)
		b.expectOnlyClose(websocket.StatusPolicyViolation, wire.CodeRoomClosed)
		other.expect()
		h.expectStatus("192.0.2.1", testScope, http.StatusForbidden)
		counts := Stats{Sockets: 1, Rooms: 2, Signals: 1, Responses: map[int]uint64{101: 3, 403: 1}, Closes: map[string]uint64{"room-closed": 2}}
		if rooms, stats := h.server.Rooms(), h.server.Stats(); !reflect.DeepEqual(rooms, want[1:]) || !reflect.DeepEqual(stats, counts) {
			t.Errorf("got %v, %+v", rooms, stats)
		}
	})
}

func TestDrainSendsWholeRoomsAwayInTurn(t *testing.T) {
	for within, wantGap := range map[time.Duration]time.Duration{time.Minute: 2 * dismissalPace, 100 * time.Millisecond: 10 * time.Millisecond} {
		inBubble(t, Config{}, func(t *testing.T, h *harness) {
			var rooms [][2]*client
			for range 10 {
				scope := wire.NewRoomID().Scope()
				rooms = append(rooms, [2]*client{h.memberFrom("", scope), h.memberFrom("", scope)})
				_, _ = rooms[len(rooms)-1][0].take()
			}
			var draining sync.WaitGroup
			defer draining.Wait()
			draining.Go(func() { h.server.Drain(t.Context(), within) })
			for left := len(rooms) - 1; left >= 0; left-- {
				rooms = slices.DeleteFunc(rooms, func(pair [2]*client) bool {
					frames, err := pair[0].take()
					if err != nil {
						pair[1].expectOnlyClose(websocket.StatusGoingAway, "")
					}
					if len(frames) > 0 {
						t.Errorf("heard %s", frames)
					}
					return err != nil
				})
				if len(rooms) != left {
					t.Fatalf("within %v: %d rooms are left, want %d", within, len(rooms), left)
				}
				h.expectStatus("", testScope, http.StatusServiceUnavailable)
				time.Sleep(wantGap)
			}
		})
	}
}

func TestADismissedRoomStillRefusesReplays(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, h *harness) {
		stays := h.memberFrom("", wire.NewRoomID().Scope())
		first, _, _ := h.dial(testPath, websocket.DialOptions{})
		register := registerFrame(first.key, testScope)
		first.listen(0).send(register)
		_, _ = first.take()
		h.server.Dismiss(t.Context(), 0, func(scope Scope) bool { return scope == testScope })
		first.expectOnlyClose(websocket.StatusGoingAway, "")
		stays.expect()

		replay, _, _ := h.dial(testPath, websocket.DialOptions{})
		replay.listen(0).send(register)
		if _, err := replay.take(); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
			t.Errorf("a replayed proof: %v", err)
		}
		h.memberFrom("", testScope).expect()
	})
}
