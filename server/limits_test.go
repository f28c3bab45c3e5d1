package server

import (
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/internal/wire"
)

func TestClientAddress(t *testing.T) {
	for _, c := range []struct {
		remote    string
		forwarded []string
		trust     bool
		want      string
	}{
		{"192.0.2.1:1", []string{"192.0.2.9"}, false, "192.0.2.1/32"},
		{"[::ffff:192.0.2.1]:1", nil, false, "192.0.2.1/32"},
		{"[2001:db8:0:1:2::3%eth0]:1", nil, false, "2001:db8:0:1::/64"},
		{"192.0.2.1:1", nil, true, "192.0.2.1/32"},
		{"192.0.2.1:1", []string{"192.0.2.66, 192.0.2.9"}, true, "192.0.2.9/32"},
		{"192.0.2.1:1", []string{"192.0.2.66", "192.0.2.9:4000"}, true, "192.0.2.9/32"},
		{"192.0.2.1:1", []string{"[2001:db8::1]"}, true, "2001:db8::/64"},
		{"192.0.2.1:1", []string{"192.0.2.66, unknown"}, true, "192.0.2.1/32"},
		{"pipe", nil, false, netip.Prefix{}.String()},
	} {
		request := &http.Request{RemoteAddr: c.remote, Header: http.Header{"X-Forwarded-For": c.forwarded}}
		if got := clientAddress(request, &Config{TrustProxy: c.trust}); got.String() != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestWaitingForRetryAfterIsEnough(t *testing.T) {
	inBubble(t, Config{RateLimitPerMin: 1}, func(t *testing.T, h *harness) {
		h.registered().listen(0)
		time.Sleep(20 * time.Second)
		_, status, header := h.dial(testPath, websocket.DialOptions{})
		seconds, _ := strconv.Atoi(header.Get("Retry-After"))
		if status != http.StatusTooManyRequests || seconds != 41 {
			t.Fatalf("status %d, Retry-After %d", status, seconds)
		}
		time.Sleep(time.Duration(seconds) * time.Second)
		h.registered()
	})
}

func TestFullRateTableKeepsNobodyOut(t *testing.T) {
	limit, now := newRateLimit(1), time.Unix(0, 0)
	addr := netip.MustParseAddr("10.0.0.0")
	for range maxAddresses + 10 {
		addr = addr.Next()
		if _, ok := limit.allow(caller{address: netip.PrefixFrom(addr, 32)}, now); !ok {
			t.Fatalf("%v refused", addr)
		}
	}
	if limit.windows.Len() != maxAddresses {
		t.Errorf("%d addresses held", limit.windows.Len())
	}
}

func forwardedFor(addr string) websocket.DialOptions {
	return websocket.DialOptions{HTTPHeader: http.Header{"X-Forwarded-For": {addr}}}
}

func TestOneAddressCannotTakeEveryConnection(t *testing.T) {
	inBubble(t, Config{MaxConnections: 4, TrustProxy: true}, func(t *testing.T, h *harness) {
		for i, c := range []struct {
			from  string
			taken bool
		}{
			{"192.0.2.1", true},
			{"192.0.2.1", true},
			{"192.0.2.1", false},
			{"192.0.2.2", true},
			{"192.0.2.3", true},
			{"192.0.2.4", false},
		} {
			if client, status, _ := h.dial(testPath, forwardedFor(c.from)); (client != nil) != c.taken {
				t.Errorf("connection %d: status %d", i, status)
			}
		}
	})
}

func TestOneAddressCannotTakeEveryRoom(t *testing.T) {
	inBubble(t, Config{MaxConnections: 2, TrustProxy: true}, func(t *testing.T, h *harness) {
		// Each visit leaves a room behind, which holds a nonce.
		visit := func(from string) websocket.StatusCode {
			scope := wire.NewRoomID().Scope()
			c, _, _ := h.dial("/ws?room="+string(scope), forwardedFor(from))
			if _, err := c.listen(0).take(); err == nil {
				c.send(registerFrame(c.key, scope))
				c.send(encode(wire.Leave{Sender: c.key.ID()}))
			}
			_, err := c.take()
			return websocket.CloseStatus(err)
		}
		const left, refused = websocket.StatusPolicyViolation, websocket.StatusTryAgainLater
		got := [...]websocket.StatusCode{visit("192.0.2.1"), visit("192.0.2.1"), visit("192.0.2.1"), visit("192.0.2.2")}
		if got != [...]websocket.StatusCode{left, left, refused, left} {
			t.Errorf("got %v", got)
		}
	})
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
