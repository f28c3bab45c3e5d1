package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	otherScope = wire.Scope("room:99999999-e89b-42d3-a456-426614174000")
	testShort  = "12-K7QM-92XD"
	ownerLogin = "Bearer the-owner"
	gameOrigin = "https://game.test"
)

var testTicket = wire.Ticket{1}

type memoryStore struct {
	mu     sync.Mutex
	tokens map[TokenID]Token
	err    error
}

func (s *memoryStore) Lookup(_ context.Context, id TokenID) (Token, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tokens[id], s.err
}

func (s *memoryStore) Add(_ context.Context, token Token) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokens[token.ID] = token
	return s.err
}

func (s *memoryStore) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
}

func (s *memoryStore) put(secret string, state TokenState, expires time.Time) string {
	_ = s.Add(context.Background(), Token{ID: wire.HashToken(secret), State: state, Expires: expires})
	return secret
}

func privateConfig(store *memoryStore) Config {
	return Config{TrustProxy: true, RateLimitPerMin: 1000, TURNSecret: "s", TURNURLs: []string{"turn:relay.test"}, Private: &Private{
		Tokens: store, CookieSecret: bytes.Repeat([]byte{7}, 32), Origins: []string{" HTTPS://Game.test:443/ "}, Managed: true,
		Login: func(r *http.Request) (string, bool) { return "ann", r.Header.Get("Authorization") == ownerLogin },
	}}
}

// onPrivate runs test against a managed server that knows the token "good".
func onPrivate(t *testing.T, test func(*testing.T, *harness, *memoryStore)) {
	store := &memoryStore{tokens: map[TokenID]Token{}}
	store.put("good", TokenActive, time.Time{})
	inBubble(t, privateConfig(store), func(t *testing.T, h *harness) { test(t, h, store) })
}

func headers(pairs ...string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Add(pairs[i], pairs[i+1])
	}
	return header
}

func bearer(token string) http.Header { return headers("Authorization", "Bearer "+token) }

type answer struct {
	status int
	header http.Header
	body   string
}

func (a answer) cookie() http.Header {
	pair, _, _ := strings.Cut(a.header.Get("Set-Cookie"), ";")
	return headers("Cookie", pair)
}

func (h *harness) post(path string, header http.Header, body []byte) answer {
	request := must(http.NewRequestWithContext(h.t.Context(), http.MethodPost, "http://signal.test"+path, bytes.NewReader(body)))
	if header != nil {
		request.Header = header
	}
	response := must(h.http.Do(request))
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func (h *harness) redeem(scope wire.Scope, header http.Header, request wire.RedeemRequest) answer {
	return h.post(wire.RedeemPath+"?room="+string(scope), header, wire.EncodeRedeemRequest(request))
}

// member registers in scope, and has taken its roster.
func (h *harness) member(scope wire.Scope, header http.Header, codes ...wire.AccessCode) *client {
	h.t.Helper()
	c, status, _ := h.dial("/ws?room="+string(scope), websocket.DialOptions{HTTPHeader: header})
	if c == nil {
		h.t.Fatalf("status %d", status)
	}
	if c.listen(0).send(registerFrame(c.key, scope)); len(codes) > 0 {
		c.list(codes...)
	}
	if _, err := c.take(); err != nil {
		h.t.Fatal(err)
	}
	return c
}

func (c *client) list(codes ...wire.AccessCode) {
	c.send(encode(wire.Codes{Sender: c.key.ID(), Codes: codes}))
	synctest.Wait()
}

func (c *client) expectClose(code wire.Code) {
	c.t.Helper()
	_, err := c.take()
	if closed, _ := errors.AsType[websocket.CloseError](err); closed.Reason != string(code) {
		c.t.Errorf("ended with %v, want %s", err, code)
	}
}

func (h *harness) guestCookie(scope wire.Scope, ticket wire.Ticket) http.Header {
	h.t.Helper()
	granted := h.redeem(scope, nil, wire.RedeemRequest{Ticket: ticket})
	if granted.status != http.StatusOK {
		h.t.Fatalf("redemption: %v", granted)
	}
	return granted.cookie()
}

func TestEveryCredentialAtEveryEndpoint(t *testing.T) {
	onPrivate(t, func(t *testing.T, h *harness, store *memoryStore) {
		lapsing, withdrawn := wire.Ticket{2}, wire.Ticket{3}
		host := h.member(testScope, bearer("good"), wire.AccessCode{Ticket: testTicket}, wire.AccessCode{Ticket: withdrawn},
			wire.AccessCode{Ticket: lapsing, Expires: time.Now().Add(time.Second)})
		h.member(otherScope, bearer("good"), wire.AccessCode{Ticket: testTicket})
		h.member(testScope, bearer(store.put("doomed", TokenActive, time.Time{})), wire.AccessCode{Ticket: wire.Ticket{4}})
		cookie := h.guestCookie(testScope, testTicket).Get("Cookie")
		name, _, _ := strings.Cut(cookie, "=")
		_, otherValue, _ := strings.Cut(h.guestCookie(otherScope, testTicket).Get("Cookie"), "=")
		ticket := fmt.Sprintf("%x", testTicket[:])

		cases := []struct {
			name, query     string
			header          http.Header
			ws, turn, issue int
			hosts           bool
		}{
			{"nothing", "", nil, 401, 401, 403, false},
			{"token in the header", "", bearer("good"), 101, 200, 403, true},
			{"token in the query", "token=good", nil, 101, 200, 403, true},
			{"token from a foreign page", "token=good", headers("Origin", "https://evil.test"), 101, 200, 403, true},
			{"token beside a cookie", "token=good", headers("Cookie", cookie), 101, 200, 403, true},
			{"two different tokens", "token=good", bearer("doomed"), 401, 401, 403, false},
			{"unknown token", "", bearer("bad"), 401, 401, 403, false},
			{"unknown token beside a cookie", "token=bad", headers("Cookie", cookie), 401, 401, 403, false},
			{"unreadable token beside a cookie", "token=%zz", headers("Cookie", cookie), 401, 401, 403, false},
			{"another scheme beside a cookie", "", headers("Authorization", "Basic good", "Cookie", cookie), 401, 401, 403, false},
			{"revoked token", "", bearer(store.put("revoked", TokenRevoked, time.Time{})), 401, 401, 403, false},
			{"expired token", "", bearer(store.put("expired", TokenActive, time.Now())), 401, 401, 403, false},
			{"suspended token", "", bearer(store.put("suspended", TokenSuspended, time.Time{})), 403, 403, 403, false},
			{"token's id as a token", "", bearer(string(must(wire.HashToken("good").MarshalText()))), 401, 401, 403, false},
			{"ticket as a token", "", bearer(ticket), 401, 401, 403, false},
			{"short code as a token", "", bearer(testShort), 401, 401, 403, false},
			{"owner's login", "", headers("Authorization", ownerLogin), 401, 401, 201, false},
			{"owner's login from a foreign page", "", headers("Authorization", ownerLogin, "Origin", "https://evil.test"), 401, 401, 403, false},
			{"cookie", "", headers("Cookie", cookie), 101, 200, 403, false},
			{"cookie and an empty token", "token=", headers("Cookie", cookie), 101, 200, 403, false},
			{"cookie and a claimed role", "role=host", headers("Cookie", cookie), 101, 200, 403, false},
			{"cookie from an allowed page", "", headers("Cookie", cookie, "Origin", gameOrigin), 101, 200, 403, false},
			{"cookie from the server's page", "", headers("Cookie", cookie, "Origin", "https://signal.test"), 101, 200, 403, false},
			{"cookie from a foreign page", "", headers("Cookie", cookie, "Origin", "https://evil.test"), 403, 403, 403, false},
			{"cookie from a sandboxed page", "", headers("Cookie", cookie, "Origin", "null"), 403, 403, 403, false},
			{"cookie of another room", "", headers("Cookie", name+"="+otherValue), 403, 200, 403, false},
			{"cookies of two rooms", "", headers("Cookie", wire.CookiePrefix+"x="+otherValue+"; "+cookie), 101, 200, 403, false},
			{"damaged cookie", "", headers("Cookie", name+"=AAAA"+otherValue), 401, 401, 403, false},
			{"token as a cookie", "", headers("Cookie", name+"=good"), 401, 401, 403, false},
			{"cookie as a token", "", bearer(otherValue), 401, 401, 403, false},
			{"expired cookie", "", h.guestCookie(testScope, lapsing), 401, 401, 403, false},
			{"cookie of a withdrawn code", "", h.guestCookie(testScope, withdrawn), 401, 401, 403, false},
			{"cookie under a revoked token", "", h.guestCookie(testScope, wire.Ticket{4}), 401, 401, 403, false},
		}
		host.list(wire.AccessCode{Ticket: testTicket}, wire.AccessCode{Ticket: lapsing})
		store.put("doomed", TokenRevoked, time.Time{})
		time.Sleep(time.Second)
		for i, c := range cases {
			key := identity.Generate()
			proof := wire.EncodeTokenRequest(wire.TokenRequest{PeerID: key.ID(), Proof: wire.SignProof(key, wire.TURNRoom, time.Now(), wire.NewNonce())})
			socket, ws, _ := h.dial("/ws?room="+string(testScope)+"&"+c.query, websocket.DialOptions{HTTPHeader: c.header})
			turn, issue := h.post(wire.TURNRoom+"?"+c.query, c.header, proof), h.post(tokensPath+"?"+c.query, c.header, nil)
			own := wire.Ticket{5, byte(i)}
			if socket != nil {
				socket.listen(0).send(registerFrame(socket.key, testScope))
				socket.list(wire.AccessCode{Ticket: own})
			}
			hosts := h.redeem(testScope, headers("X-Forwarded-For", fmt.Sprint("192.0.2.", i)), wire.RedeemRequest{Ticket: own}).status == http.StatusOK
			if ws != c.ws || turn.status != c.turn || issue.status != c.issue || hosts != c.hosts {
				t.Errorf("%s: ws %d, TURN %d, issue %d, hosts %v", c.name, ws, turn.status, issue.status, hosts)
			}
		}
	})
}

func TestIssuedTokenHostsUntilItExpires(t *testing.T) {
	onPrivate(t, func(t *testing.T, h *harness, store *memoryStore) {
		login := headers("Authorization", ownerLogin)
		for _, body := range []string{`{"ttl":5}`, `{"ttlSec":-1}`, `{"ttlSec":1e18}`, `[`} {
			if got := h.post(tokensPath, login, []byte(body)); got.status != http.StatusBadRequest {
				t.Errorf("%s: %v", body, got)
			}
		}
		var issued struct {
			Token string  `json:"token"`
			ID    TokenID `json:"id"`
		}
		err := json.Unmarshal([]byte(h.post(tokensPath, login, []byte(`{"name":"ci","ttlSec":61}`)).body), &issued)
		if stored := store.tokens[issued.ID]; err != nil || stored.Owner != "ann" || stored.Name != "ci" {
			t.Fatalf("stored %+v, %v", stored, err)
		}
		silent := h.member(testScope, bearer(issued.Token))
		time.Sleep(61 * time.Second)
		silent.expect()
		time.Sleep(60 * time.Second)
		silent.expectClose(wire.CodeTokenInvalid)
	})
}

func TestHeartbeatsFollowTheStore(t *testing.T) {
	onPrivate(t, func(t *testing.T, h *harness, store *memoryStore) {
		host := h.member(testScope, bearer("good"), wire.AccessCode{Ticket: testTicket})
		cookie := h.guestCookie(testScope, testTicket)
		guest, request := h.member(testScope, cookie), wire.NewNonce()
		host.expect(encode(wire.PeerJoined{Peer: guest.key.ID()}))
		beat := func(c *client) { c.send(encode(wire.Heartbeat{Sender: c.key.ID(), Request: request})) }
		beat(host)
		host.expect(encode(wire.HeartbeatAck{Request: request, Managed: true, Proof: wire.ProveLease(wire.HashToken("good"), request)}))
		beat(guest)
		guest.expect()

		store.fail(errors.New("down"))
		time.Sleep(5 * time.Minute)
		beat(host)
		host.expect(encode(wire.HeartbeatAck{Request: request, Managed: true}))
		for _, header := range []http.Header{cookie, bearer("good")} {
			if _, status, _ := h.dial("/ws?room="+string(testScope), websocket.DialOptions{HTTPHeader: header}); status != http.StatusServiceUnavailable {
				t.Errorf("a newcomer got %d", status)
			}
		}

		store.fail(nil)
		store.put("good", TokenSuspended, time.Time{})
		h.server.RecheckTokens()
		host.expectClose(wire.CodeTokenSuspended)
		guest.expectClose(wire.CodeCookieInvalid)
	})
}

func TestGuestsWaitAfterARestartButCannotHost(t *testing.T) {
	onPrivate(t, func(t *testing.T, before *harness, store *memoryStore) {
		before.member(testScope, bearer("good"), wire.AccessCode{Ticket: testTicket})
		cookie, h := before.guestCookie(testScope, testTicket), newHarness(t, privateConfig(store))
		guests := make([]*client, wire.MaxPeers)
		for i := range guests {
			guests[i] = h.member(testScope, cookie)
		}
		a, b := guests[0], guests[1]
		relays := func() bool {
			_, _ = b.take()
			a.send(offerFrame(a.key, b.key, testScope, "v=0"))
			frames, _ := b.take()
			return len(frames) == 1
		}
		if relays() {
			t.Error("guests signal each other without a host")
		}
		host := h.member(testScope, bearer("good"))
		guests[wire.MaxPeers-1].expectClose(wire.CodeRoomFull)
		host.list(wire.AccessCode{Ticket: testTicket})
		frames, _ := host.take()
		if roster := must(wire.ParseFrame(frames[0])).(wire.RoomState); roster.Peers[0] != host.key.ID() || !relays() {
			t.Errorf("the host is not first in %v, or its guests are still cut off", roster)
		}
		host.send(encode(wire.Leave{Sender: host.key.ID()}))
		if time.Sleep(wire.LeaseTime); !relays() {
			t.Error("no time to change hosts")
		}
		if time.Sleep(time.Second); relays() {
			t.Error("the room runs on without a token")
		}
	})
}

func TestGuestSocketEndsWithItsCode(t *testing.T) {
	onPrivate(t, func(_ *testing.T, h *harness, _ *memoryStore) {
		kept, lapsing := wire.AccessCode{Ticket: testTicket}, wire.AccessCode{Ticket: wire.Ticket{2}, Expires: time.Now().Add(time.Hour)}
		host := h.member(testScope, bearer("good"), kept, lapsing, wire.AccessCode{Ticket: wire.Ticket{3}})
		revoked, expiring := h.member(testScope, h.guestCookie(testScope, wire.Ticket{3})), h.member(testScope, h.guestCookie(testScope, lapsing.Ticket))
		host.list(kept, lapsing)
		revoked.expectClose(wire.CodeCookieInvalid)
		time.Sleep(time.Hour - time.Millisecond)
		expiring.expect(encode(wire.PeerLeft{Peer: revoked.key.ID()}))
		time.Sleep(time.Millisecond)
		expiring.expectClose(wire.CodeCookieInvalid)
	})
}

func TestSuccessorWithAnotherTokenWithdrawsCookies(t *testing.T) {
	onPrivate(t, func(t *testing.T, h *harness, store *memoryStore) {
		kept, ended := wire.AccessCode{Ticket: testTicket}, wire.AccessCode{Ticket: wire.Ticket{2}}
		host := h.member(testScope, bearer("good"), kept, ended)
		keptCookie, endedCookie := h.guestCookie(testScope, kept.Ticket), h.guestCookie(testScope, ended.Ticket)
		host.send(encode(wire.Leave{Sender: host.key.ID()}))
		successor := h.member(testScope, bearer(store.put("next", TokenActive, time.Time{})), kept, ended)
		guest := h.member(testScope, endedCookie)
		successor.list(kept)
		guest.expectClose(wire.CodeCookieInvalid)
		if got := h.post(wire.TURNRoom, endedCookie, nil); got.status != http.StatusUnauthorized {
			t.Errorf("asking for TURN got %v", got)
		}
		h.member(testScope, keptCookie)
	})
}

func TestHoldersAreLimitedByToken(t *testing.T) {
	store := &memoryStore{tokens: map[TokenID]Token{}}
	config := privateConfig(store)
	config.RateLimitPerMin = 2
	inBubble(t, config, func(t *testing.T, h *harness) {
		store.put("a", TokenActive, time.Time{})
		store.put("b", TokenActive, time.Time{})
		for i, c := range []struct {
			token, from string
			status      int
		}{
			{"a", "192.0.2.1", 101}, {"a", "192.0.2.2", 101}, {"a", "192.0.2.3", 429}, {"b", "192.0.2.1", 101},
			{"bad", "192.0.2.1", 401}, {"bad", "192.0.2.1", 401}, {"bad", "192.0.2.1", 429}, {"b", "192.0.2.1", 101},
		} {
			header := headers("Authorization", "Bearer "+c.token, "X-Forwarded-For", c.from)
			if _, status, _ := h.dial("/ws?room="+string(testScope), websocket.DialOptions{HTTPHeader: header}); status != c.status {
				t.Errorf("request %d %+v: got %d", i, c, status)
			}
		}
	})
}

func TestWrongPrivateSettingsAreRefused(t *testing.T) {
	store, secret := &memoryStore{}, make([]byte, 32)
	wrong := []Private{{CookieSecret: secret}, {Tokens: store, CookieSecret: secret[1:]}}
	for _, origin := range []string{"game.test", "*", "https://*.game.test", "https://game.test/play", "wss://game.test", "https://a@game.test", "null"} {
		wrong = append(wrong, Private{Tokens: store, CookieSecret: secret, Origins: []string{origin}})
	}
	for _, private := range wrong {
		if _, err := New(Config{Private: &private}); err == nil {
			t.Errorf("accepted %+v", private)
		}
	}
}
