//go:build !js

package netguard_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/network"
)

func TestLineKeepsOneTLSConnectionUpToAnUpgrade(t *testing.T) {
	hung, giveUp := context.WithCancel(t.Context())
	web := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch w.Header().Set("Peer", r.RemoteAddr); r.URL.Path {
		case "/huge":
			_, _ = w.Write(make([]byte, 1<<20))
		case "/hang":
			giveUp()
			<-r.Context().Done()
		case "/ws":
			if ws, err := websocket.Accept(w, r, nil); err == nil {
				_ = ws.Write(r.Context(), websocket.MessageBinary, make([]byte, 1<<20))
				_ = ws.CloseNow()
			}
		default:
			w.WriteHeader(http.StatusEarlyHints)
			http.Redirect(w, r, "/huge", http.StatusFound)
		}
	}))
	defer web.Close()
	roots := x509.NewCertPool()
	roots.AddCert(web.Certificate())
	origin, _ := url.Parse(web.URL)
	line, _ := netguard.New(network.Config{Loopback: true, TLS: &tls.Config{RootCAs: roots}}).Line(origin)
	defer line.Close()
	get := func(ctx context.Context, path string) (*http.Response, error) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, web.URL+path, nil)
		return line.Client().Do(request)
	}

	if _, err := get(t.Context(), "/huge"); err == nil {
		t.Error("a response over the limit was read")
	}
	if _, err := get(hung, "/hang"); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled request gave %v", err)
	}
	first, err := get(t.Context(), "/")
	if err != nil || first.StatusCode != http.StatusFound {
		t.Fatalf("got %v, %v", first, err)
	}
	ws, second, err := websocket.Dial(t.Context(), web.URL+"/ws", &websocket.DialOptions{HTTPClient: line.Client()})
	if err != nil || first.Header.Get("Peer") != second.Header.Get("Peer") {
		t.Fatalf("the upgrade got %v, %v", second, err)
	}
	defer func() { _ = ws.CloseNow() }()
	line.Close()
	ws.SetReadLimit(-1)
	if _, message, err := ws.Reader(t.Context()); err != nil {
		t.Error(err)
	} else if n, err := io.Copy(io.Discard, message); n != 1<<20 {
		t.Errorf("read %d bytes: %v", n, err)
	}

	untrusting, _ := netguard.New(network.Config{Loopback: true}).Line(origin)
	if err := untrusting.Open(t.Context()); !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("an unknown certificate gave %v", err)
	}
}
