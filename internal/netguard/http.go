//go:build !js

package netguard

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
)

// maxResponseHeaderBytes is ample for an upgrade or a token reply.
const maxResponseHeaderBytes = 32 << 10

// HTTPClient returns a client for one request to a URL. It follows no
// redirect, uses no proxy, inflates nothing and keeps no idle connection. The
// guard judges the request as it is sent, so only a browser needs the URL here.
func (g Guard) HTTPClient(_ *url.URL) (*http.Client, error) {
	return withoutRedirects(oneRequest{g}), nil
}

func withoutRedirects(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

type oneRequest struct{ guard Guard }

func (o oneRequest) RoundTrip(request *http.Request) (*http.Response, error) {
	tlsConfig := o.guard.TLSConfig(request.URL.Hostname())
	tlsConfig.NextProtos = nil // A shared configuration may offer HTTP/2, which this transport does not speak.
	socket := &ownedSocket{guard: o.guard, request: request}
	response, err := (&http.Transport{
		DialContext:            socket.dial,
		TLSClientConfig:        tlsConfig,
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
	}).RoundTrip(request)
	if err != nil {
		_ = socket.Close()
	} else if response.StatusCode != http.StatusSwitchingProtocols { // An upgrade's body is the socket itself.
		socket.ReadCloser, response.Body = response.Body, socket
	}
	return response, err
}

// ownedSocket ties a request's socket to its outcome. http.Transport lets a dial
// outlive its request, and closes sockets in the background.
type ownedSocket struct {
	io.ReadCloser // the response's body, if there is one
	guard         Guard
	request       *http.Request

	mu     sync.Mutex // held through the dial, which ends with the request's context
	conn   net.Conn
	closed bool
}

func (s *ownedSocket) dial(_ context.Context, _, address string) (_ net.Conn, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, net.ErrClosed
	}
	s.conn, err = s.guard.Dial(s.request.Context(), address, isPlaintext(s.request.URL))
	return s.conn, err
}

func (s *ownedSocket) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.conn != nil {
		_ = s.conn.Close()
	}
	if s.ReadCloser != nil {
		return s.ReadCloser.Close()
	}
	return nil
}
