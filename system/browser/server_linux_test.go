//go:build system

package browser

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/server"
	"github.com/roomlink/roomlink/system/browser/puppet"
)

var hostBriefly = puppet.Command{Op: puppet.Host, Timeout: 5 * time.Second}

// foreign hides the rehearsal, which other Signaling v1 servers lack.
func foreign(handler http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /ws", handler)
	return mux
}

func fiveMinutesAhead() time.Time { return time.Now().Add(5 * time.Minute) }

func TestRefusalsAreNamed(t *testing.T) {
	inLab(t, func(l *lab) {
		page := l.laptops[0].open(l.secure.URL)

		limited := on(l.signaling(server.Config{RateLimitPerMin: 1}))
		page.player(limited).host(false)
		page.player(limited).fails(hostBriefly, "ErrRateLimited", "retry in")

		skewed := l.serve(signalAddr, foreign(l.handler(server.Config{Now: fiveMinutesAhead})), true)
		page.player(on(skewed.URL)).fails(hostBriefly, "ErrClock", "clock")

		// Chromium exempts private addresses from its rule, and the guard would refuse a name first.
		plaintext := on(strings.Replace(l.serve(signalAddr, l.handler(server.Config{}), false).URL, signalAddr, signalName, 1))
		plaintext.Plaintext = true
		page.player(plaintext).fails(hostBriefly, "ErrPlaintext", "mixed content")
		l.laptops[0].open(l.insecure.URL).player(plaintext).host(false)

		gone := l.serve(signalAddr, http.NotFoundHandler(), true)
		gone.Close()
		secretive := on(gone.URL)
		secretive.Tokens = map[string]string{gone.URL: "rlt_secret"}
		if text := page.player(secretive).fails(hostBriefly, "ErrServerUnreachable", ""); strings.Contains(text, "rlt_secret") {
			t.Errorf("the error shows the token: %s", text)
		}
	})
}

func TestWrongClockIsCorrected(t *testing.T) {
	inLab(t, func(l *lab) {
		url := l.signaling(server.Config{Now: fiveMinutesAhead})
		native, browser := l.native(on(url)), l.laptops[0].wasm(on(url))
		browser.join(native.host(false), native)
		talk(hello, native, browser)
	})
}

func TestForeignServer(t *testing.T) {
	inLab(t, func(l *lab) {
		url := l.serve(signalAddr, foreign(l.handler(server.Config{})), true).URL
		native, browser := l.native(on()), l.laptops[0].wasm(on(url))
		native.join(browser.host(true), browser)
		talk(hello, native, browser)
	})
}

// A page cannot ping, so the client has to find a dead socket another way.
func TestSocketCutInSilence(t *testing.T) {
	inLab(t, func(l *lab) {
		var current atomic.Pointer[server.Server]
		var cut atomic.Bool
		current.Store(l.handler(server.Config{}))
		url := l.serve(signalAddr, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !cut.Load() {
				w = cuttable{w, &cut}
			}
			current.Load().ServeHTTP(w, r)
		}), true).URL
		browser, native := l.laptops[0].wasm(on(url)), l.native(on())
		invite := browser.host(false)
		cut.Store(true)
		current.Store(l.handler(server.Config{}))
		t.Log("a newcomer got in after", native.join(invite))
	})
}

// cuttable is a response whose upgraded connection drops what is written to it, once cut.
type cuttable struct {
	http.ResponseWriter
	cut *atomic.Bool
}

func (c cuttable) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(c.ResponseWriter).Hijack()
	if err == nil {
		buffers.Writer = bufio.NewWriter(cutWriter{conn, c.cut})
	}
	return conn, buffers, err
}

type cutWriter struct {
	conn net.Conn
	cut  *atomic.Bool
}

func (c cutWriter) Write(data []byte) (int, error) {
	if c.cut.Load() {
		return len(data), nil
	}
	return c.conn.Write(data)
}

type oneToken server.Token

func (o oneToken) Lookup(_ context.Context, id server.TokenID) (server.Token, error) {
	if id != o.ID {
		return server.Token{}, nil
	}
	return server.Token(o), nil
}

func (oneToken) Add(context.Context, server.Token) error { return http.ErrNotSupported }

func TestPrivateServer(t *testing.T) {
	inLab(t, func(l *lab) {
		secret, token := server.NewToken()
		url := l.signaling(l.withRelay(server.Config{Private: &server.Private{
			Tokens: oneToken(token), CookieSecret: []byte(strings.Repeat("lab", 11)), Origins: []string{l.secure.URL}, Managed: true,
		}}))
		holding := func(token string) puppet.Settings {
			return puppet.Settings{Servers: []string{url}, Tokens: map[string]string{url: token}}
		}
		page := l.laptops[0].open(l.secure.URL)
		page.player(on(url)).fails(hostBriefly, "ErrTokenRequired", "private")
		page.player(holding("rlt_wrong")).fails(hostBriefly, "ErrTokenRefused", "unknown")

		host := page.player(holding(secret))
		invite := host.host(false)
		l.laptops[1].open(l.insecure.URL).player(on()).fails(puppet.Command{Op: puppet.Join, Invite: invite}, "ErrOriginRefused", "origin")

		// Only a cookie gets these two their socket and their TURN token.
		guest := l.laptops[1].wasm(puppet.Settings{Servers: []string{url}, RelayOnly: true})
		for _, way := range []string{host.do(puppet.Command{Op: puppet.Mint}).Short, invite} {
			guest.join(way, host)
			talk(hello, host, guest)
			guest.do(puppet.Command{Op: puppet.Leave})
			host.expect(puppet.Event{Kind: client.PeerLeft, Peer: guest.id, Cause: client.Left})
		}
	})
}
