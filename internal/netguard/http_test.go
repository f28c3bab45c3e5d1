//go:build !js

package netguard_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/network"
)

// get makes a client for target, and returns the status of its request for address.
func get(ctx context.Context, t *testing.T, config network.Config, target, address string) (int, error) {
	t.Helper()
	parsed, err := url.Parse(target)
	check(t, err)
	client, err := netguard.New(config).HTTPClient(parsed)
	check(t, err)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	check(t, err)
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

// simulate runs test with a client, and a virtual server.test that will serve handler on port 8000.
func simulate(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *simnet.Host, *httptest.Server)) {
	synctest.Test(t, func(t *testing.T) {
		n := simnet.New(simnet.Config{RTT: 50 * time.Millisecond})
		defer n.Close()
		listener, err := n.AddHost(simnet.HostConfig{Name: "server.test"}).Listen("tcp", ":8000")
		check(t, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}}
		server.Config.ErrorLog = log.New(t.Output(), "", 0)
		defer server.Close()
		client := n.AddHost(simnet.HostConfig{})
		test(t, client, server)
		synctest.Wait()
		if open := client.OpenSockets(); open != 0 {
			t.Errorf("%d sockets were left open", open)
		}
	})
}

func TestPublicPlaintextIsRefusedBeforeAnyDial(t *testing.T) {
	// It is the request's scheme that counts, whatever the client was made for.
	for _, target := range []string{"ws://signal.test", "http://signal.test", "wss://signal.test"} {
		stack := answering("203.0.113.7")
		_, err := get(t.Context(), t, network.Config{Stack: stack}, target, "http://user:secret@signal.test/?token=secret")
		wantError(t, err, network.ErrPlaintext)
		stack.want(t, 1)
		if text := netguard.WithoutURL(err).Error(); strings.Contains(text, "secret") {
			t.Errorf("the error tells a secret: %s", text)
		}
	}
}

func TestProxySettingsAreIgnored(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://10.0.0.9:3128")
	stack := answering("203.0.113.7")
	_, err := get(t.Context(), t, network.Config{Stack: stack}, "wss://signal.test", "https://signal.test")
	wantError(t, err, errRecorded)
	stack.want(t, 1, "203.0.113.7:443")
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	for _, status := range []int{301, 302, 303, 307, 308} {
		var requests atomic.Int32
		redirect := func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			http.Redirect(w, r, "/elsewhere", status)
		}
		simulate(t, redirect, func(t *testing.T, client *simnet.Host, server *httptest.Server) {
			server.Start()
			const address = "http://server.test:8000"
			got, err := get(t.Context(), t, network.Config{Stack: client, AllowPublicPlaintext: true}, address, address)
			if got != status || err != nil || requests.Load() != 1 {
				t.Errorf("got %d, %v after %d requests, want %d after one", got, err, requests.Load(), status)
			}
		})
	}
}

func TestOversizedHeadersAreRefused(t *testing.T) {
	pad := func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Padding", strings.Repeat("x", 64<<10)) }
	simulate(t, pad, func(t *testing.T, client *simnet.Host, server *httptest.Server) {
		server.Start()
		const address = "http://server.test:8000"
		_, err := get(t.Context(), t, network.Config{Stack: client, AllowPublicPlaintext: true}, address, address)
		if err == nil || !strings.Contains(err.Error(), "headers exceeded") {
			t.Errorf("error = %v, want a refusal of the headers", err)
		}
	})
}

func TestTLS(t *testing.T) {
	simulate(t, http.NotFound, func(t *testing.T, client *simnet.Host, server *httptest.Server) {
		server.EnableHTTP2 = true
		server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		server.StartTLS()
		// net/http adds h2 to any configuration that it has used for HTTP/2.
		trust := &tls.Config{RootCAs: x509.NewCertPool(), NextProtos: []string{"h2", "http/1.1"}}
		trust.RootCAs.AddCert(server.Certificate())
		config := network.Config{Stack: client, TLS: trust}

		const address = "https://server.test:8000"
		_, err := get(t.Context(), t, config, address, address)
		if wrong, ok := errors.AsType[x509.HostnameError](err); !ok || wrong.Host != "server.test" {
			t.Errorf("error = %v, want a certificate that is not for server.test", err)
		}
		trust.ServerName = server.Certificate().DNSNames[0]
		if status, err := get(t.Context(), t, config, address, address); status != http.StatusNotFound {
			t.Errorf("got %d, %v, want the handler's answer", status, err)
		}
	})
}

func TestCancelLeavesNothingRunning(t *testing.T) {
	for name, address := range map[string]string{
		"dial":          "https://198.19.0.1:8000",
		"TLS handshake": "https://server.test:8000",
		"response":      "http://server.test:8000",
	} {
		t.Run(name, func(t *testing.T) {
			// The server listens, and is never started.
			simulate(t, nil, func(t *testing.T, client *simnet.Host, _ *httptest.Server) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				_, err := get(ctx, t, network.Config{Stack: client, AllowPublicPlaintext: true}, address, address)
				wantError(t, err, context.DeadlineExceeded)
			})
		})
	}
}
