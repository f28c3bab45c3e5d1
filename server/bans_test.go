package server

import (
	"net/http"
	"net/netip"
	"reflect"
	"testing"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/internal/wire"
)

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

// A net.IP becomes such an address in netip.AddrFromSlice.
func TestABanOnAMappedAddressIsABanOnIPv4(t *testing.T) {
	s := must(New(Config{}))
	defer s.Close()
	s.SetBans(Bans{Addresses: []netip.Prefix{netip.MustParsePrefix("::ffff:192.0.2.1/128")}})
	for addr, want := range map[string]bool{"192.0.2.1": true, "192.0.2.2": false, "::1": false} {
		if got := s.Banned(netip.MustParseAddr(addr)); got != want {
			t.Errorf("%s: banned is %v", addr, got)
		}
	}
}
