//go:build !js

package turn

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/vectors"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const goodReply = `{"urls":["turn:relay.test"],"username":"300:peer","credential":"hunter2","ttlSec":300}`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// against runs test in virtual time, with a client whose server answers by handler.
func against(t *testing.T, machine simnet.HostConfig, handler http.HandlerFunc, test func(*testing.T, Config)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		world := simnet.New(simnet.Config{RTT: 50 * time.Millisecond})
		defer world.Close()
		listener, err := world.AddHost(simnet.HostConfig{Name: "server.test"}).Listen("tcp", ":80")
		check(t, err)
		web := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
		web.Start()
		defer web.Close()
		signaling, err := session.ParseServer("ws://server.test/game/ws?key=hunter2")
		check(t, err)
		test(t, Config{Server: signaling, Key: identity.Generate(), Network: network.Config{Stack: world.AddHost(machine), AllowPublicPlaintext: true}})
	})
}

func reply(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func drip(size int, pause time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for range 100 {
			if _, err := w.Write(bytes.Repeat([]byte(" "), size)); err != nil || http.NewResponseController(w).Flush() != nil || r.Context().Err() != nil {
				return
			}
			time.Sleep(pause)
		}
	}
}

func TestBadRepliesFailWithTheirCause(t *testing.T) {
	padded := func(size int) string { return goodReply + strings.Repeat(" ", size-len(goodReply)) }
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    error
		says    string
	}{
		"at the limit":      {reply(200, padded(32<<10)), nil, ""},
		"over the limit":    {reply(200, padded(32<<10+1)), ErrBadReply, "over 32768 bytes"},
		"declared too long": {reply(200, goodReply, "Content-Length", "32769"), ErrBadReply, "over 32768 bytes"},
		"endless":           {drip(8<<10, time.Millisecond), ErrBadReply, "over 32768 bytes"},
		"slow":              {drip(1, time.Second), ErrBadReply, "too slow"},
		"cut short":         {reply(200, goodReply, "Content-Length", "500"), ErrBadReply, "cut short"},
		"compressed":        {reply(200, goodReply, "Content-Encoding", "gzip"), ErrBadReply, "compressed"},
		"redirected":        {reply(307, "", "Location", "/turn-token"), ErrBadReply, "redirect"},
		"not UTF-8":         {reply(200, strings.Replace(goodReply, "peer", "\xff", 1)), ErrBadReply, "UTF-8"},
		"no usable URL":     {reply(200, strings.Replace(goodReply, ".test", ".test:99999", 1)), ErrBadReply, "ICE server"},
		"one usable URL":    {reply(200, strings.Replace(goodReply, "[", `["turns:a.test?transport=udp",`, 1)), nil, ""},
		"none offered":      {reply(404, "hunter2"), ErrNotOffered, ""},
		"refused":           {reply(403, "hunter2"), ErrRefused, "403"},
		"limited":           {reply(429, "", "Retry-After", "7"), session.ErrRateLimited, "7s"},
	} {
		t.Run(name, func(t *testing.T) {
			against(t, simnet.HostConfig{}, c.handler, func(t *testing.T, config Config) {
				began, patience := time.Now(), 200*time.Millisecond
				if name == "slow" {
					patience = fetchTimeout
				}
				token, err := Fetch(t.Context(), config)
				if text := fmt.Sprint(err); !errors.Is(err, c.want) || !strings.Contains(text, c.says) || strings.Contains(text, "hunter2") {
					t.Errorf("got %v, want %v saying %q", err, c.want, c.says)
				}
				if took := time.Since(began); took > patience || (len(token.Servers()) == 1) != (err == nil) {
					t.Errorf("got %v after %v", token, took)
				}
			})
		})
	}
}

func TestTheGuardJudgesTheOrigin(t *testing.T) {
	against(t, simnet.HostConfig{}, func(http.ResponseWriter, *http.Request) { t.Error("the server was asked") }, func(t *testing.T, config Config) {
		config.Network.Loopback = true
		if _, err := Fetch(t.Context(), config); !errors.Is(err, network.ErrForbidden) {
			t.Errorf("confined to loopback: %v", err)
		}
		config.Network.Loopback, config.Network.AllowPublicPlaintext = false, false
		if _, err := Fetch(t.Context(), config); !errors.Is(err, network.ErrPlaintext) {
			t.Errorf("in plaintext: %v", err)
		}
	})
}

func TestASkewedClockGetsAFullToken(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, 0, time.Hour} {
		against(t, simnet.HostConfig{ClockSkew: skew}, func(w http.ResponseWriter, r *http.Request) {
			handler, _ := server.New(server.Config{TURNSecret: "secret", TURNURLs: []string{"turn:relay.test"}})
			defer handler.Close()
			handler.ServeHTTP(w, r)
		}, func(t *testing.T, config Config) {
			began := time.Now()
			token, err := Fetch(t.Context(), config)
			if check(t, err); token.Expires().Sub(began) != 300*time.Second {
				t.Errorf("skew %v: it lasts %v", skew, token.Expires().Sub(began))
			}
			if time.Sleep(300 * time.Second); token.Servers() != nil {
				t.Error("an expired token has servers")
			}
		})
	}
}

func TestTheReferencesReplies(t *testing.T) {
	type transcript struct {
		vectors.Case
		Steps []struct {
			Response struct {
				Status int
				Body   string
			}
		}
	}
	vectors.Each(t, vectors.Load[struct{ Endpoint []transcript }](t, "turn.json").Endpoint, func(t *testing.T, c transcript) {
		for _, step := range c.Steps {
			status, body := step.Response.Status, step.Response.Body
			if status == 0 {
				continue // It is a step on a WebSocket.
			}
			against(t, simnet.HostConfig{}, reply(status, body), func(t *testing.T, config Config) {
				want, known := map[int]error{200: nil, 404: ErrNotOffered, 429: session.ErrRateLimited}[status]
				if !known {
					want = ErrRefused
				}
				token, err := Fetch(t.Context(), config)
				if !errors.Is(err, want) {
					t.Fatalf("%d %s: got %v, want %v", status, body, err, want)
				}
				for _, got := range token.Servers() {
					if !strings.Contains(body, fmt.Sprintf(`"username":%q,"credential":%q`, got.Username, got.Credential)) {
						t.Errorf("%s gave other credentials", body)
					}
				}
			})
		}
	})
}

func TestATokenShowsNoCredential(t *testing.T) {
	token, err := parseToken([]byte(goodReply), time.Now())
	check(t, err)
	token.Servers()[0].URL = "changed"
	var shown bytes.Buffer
	for _, value := range []any{token, &token, struct{ hidden Token }{token}, token.Servers()} {
		fmt.Fprintf(&shown, "%v %+[1]v %#[1]v %[1]s %[1]q %[1]d", value)
		slog.New(slog.NewJSONHandler(&shown, nil)).Info("", "value", value)
	}
	if text := shown.String(); strings.Contains(text, "hunter2") || strings.Contains(text, "changed") {
		t.Error(text)
	}
}

// answers is a server whose reply a test can change, and which counts requests.
type answers struct {
	mu      sync.Mutex
	handler http.HandlerFunc
	asked   int
}

func (a *answers) serve(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.asked++
	a.handler(w, r)
}

// during answers by handler for a span, and counts the requests.
func (a *answers) during(span time.Duration, handler http.HandlerFunc, first func()) int {
	a.mu.Lock()
	a.handler, a.asked = handler, 0
	a.mu.Unlock()
	first()
	time.Sleep(span)
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.asked
}

func TestKeeper(t *testing.T) {
	web := new(answers)
	against(t, simnet.HostConfig{}, web.serve, func(t *testing.T, config Config) {
		var keeper *Keeper
		expect := func(what string, requests, least, most int, usable bool, want error) {
			t.Helper()
			if token, err := keeper.Token(); requests < least || requests > most || (token.Servers() != nil) != usable || !errors.Is(err, want) {
				t.Errorf("%s: %d requests, %v, %v", what, requests, token, err)
			}
		}
		good, wait := reply(200, goodReply), func() {}
		expect("at first", web.during(0, good, func() { keeper = Keep(config, nil) }), 0, 0, false, ErrPending)
		defer keeper.Close()
		expect("for an hour", web.during(time.Hour, good, wait), 17, 21, true, nil)
		expect("when asked to", web.during(time.Second, good, keeper.Renew), 1, 2, true, nil)
		expect("failing before expiry", web.during(290*time.Second, reply(503, ""), wait), 5, 9, true, ErrRefused)
		expect("failing after it", web.during(10*time.Minute, reply(503, ""), wait), 16, 21, false, ErrRefused)
		expect("limited", web.during(2*time.Minute, reply(429, "", "Retry-After", "200"), wait), 1, 1, false, session.ErrRateLimited)
		expect("and asked to", web.during(time.Minute, good, keeper.Renew), 0, 0, false, session.ErrRateLimited)
		expect("with none offered", web.during(time.Hour, reply(404, ""), wait), 1, 1, false, ErrNotOffered)
		expect("with a tiny lifetime", web.during(time.Minute, reply(200, strings.Replace(goodReply, ":300", ":3", 1)), keeper.Renew), 24, 30, true, nil)
	})
}

func FuzzParseToken(f *testing.F) {
	f.Add([]byte(goodReply))
	f.Fuzz(func(t *testing.T, body []byte) {
		token, err := parseToken(body, time.Now().Add(time.Hour))
		if err != nil {
			if !errors.Is(err, ErrBadReply) {
				t.Fatal(err)
			}
			return
		}
		snapshot, err := ice.NewSnapshot(ice.Sources{Token: token.Servers()})
		if servers := snapshot.Servers(); err != nil || len(servers) == 0 || !servers[0].IsRelay() || len(body) > wire.MaxTokenReplyBytes {
			t.Fatalf("%q gave %v, %v", body, token, err)
		}
	})
}
