//go:build !js

package netguard

import (
	"context"
	"net"
	"net/http"
	"net/url"
)

// maxResponseHeaderBytes is ample for an upgrade or a token reply.
const maxResponseHeaderBytes = 32 << 10

// HTTPClient returns a client for one request to a URL. It follows no
// redirect, uses no proxy, inflates nothing and keeps no idle connection. The
// guard judges the request as it is sent, so only a browser needs the URL here.
func (g Guard) HTTPClient(_ *url.URL) (*http.Client, error) {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport:     oneRequest{g},
	}, nil
}

type oneRequest struct{ guard Guard }

func (o oneRequest) RoundTrip(request *http.Request) (*http.Response, error) {
	tlsConfig := o.guard.TLSConfig(request.URL.Hostname())
	tlsConfig.NextProtos = nil // A shared configuration may offer HTTP/2, which this transport does not speak.
	transport := &http.Transport{
		// http.Transport lets a dial outlive its request, to fill its pool. Dialing
		// under the request's context leaves nothing running after a cancel.
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			return o.guard.Dial(request.Context(), address, isPlaintext(request.URL))
		},
		TLSClientConfig:        tlsConfig,
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
	}
	defer transport.CloseIdleConnections() // Also ends a TLS handshake that a cancel left behind.
	return transport.RoundTrip(request)
}
