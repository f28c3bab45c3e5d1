//go:build !js

package netguard

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
)

// maxLineResponseBytes bounds a response with its headers.
const maxLineResponseBytes = maxResponseHeaderBytes + 64<<10

// Line carries requests to one origin in turn, over one connection for as long
// as the server keeps it. An upgrade takes the connection with it, which
// http.Transport never allows on one that has been used. It is not safe for
// concurrent use.
type Line struct {
	guard  Guard
	origin *url.URL

	socket net.Conn // Nil between connections.
	stream net.Conn // The socket, or TLS over it.
	limit  *io.LimitedReader
	reader *bufio.Reader
}

// Line returns a line to an http or https origin. It does not connect yet.
func (g Guard) Line(origin *url.URL) (*Line, error) { return &Line{guard: g, origin: origin}, nil }

// Client returns a client for the line's origin, which follows no redirect.
func (l *Line) Client() *http.Client { return withoutRedirects(l) }

// Open connects ahead of the first request.
func (l *Line) Open(ctx context.Context) error {
	if l.socket != nil {
		return nil
	}
	socket, err := l.guard.Dial(ctx, HostPort(l.origin), isPlaintext(l.origin))
	if err != nil {
		return err
	}
	stream := socket
	if !isPlaintext(l.origin) {
		if stream, err = l.guard.Secure(ctx, socket, l.origin.Hostname()); err != nil {
			return err
		}
	}
	l.socket, l.stream, l.limit = socket, stream, &io.LimitedReader{R: stream}
	l.reader = bufio.NewReader(l.limit)
	return nil
}

// RoundTrip implements http.RoundTripper. It reads a response whole, unless
// that is an upgrade.
func (l *Line) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if err := l.Open(ctx); err != nil {
		return nil, err
	}
	socket := l.socket
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	response, err := l.exchange(request)
	if !stop() {
		response, err = nil, context.Cause(ctx)
	}
	switch {
	case err == nil && response.StatusCode == http.StatusSwitchingProtocols:
		l.limit.N, l.socket = math.MaxInt64, nil
		response.Body = upgraded{l.reader, l.stream, socket}
	case err != nil || response.Close:
		l.Close()
	}
	return response, err
}

type upgraded struct {
	io.Reader
	io.Writer
	io.Closer
}

func (l *Line) exchange(request *http.Request) (*http.Response, error) {
	if err := request.Write(l.stream); err != nil {
		return nil, err
	}
	l.limit.N = maxLineResponseBytes
	response, err := http.ReadResponse(l.reader, request)
	for err == nil && response.StatusCode < http.StatusOK && response.StatusCode != http.StatusSwitchingProtocols {
		response, err = http.ReadResponse(l.reader, request)
	}
	var body []byte
	if err == nil {
		body, err = io.ReadAll(response.Body)
	}
	switch {
	case l.limit.N == 0:
		return nil, errors.New("the response is over 96 KiB")
	case err != nil:
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// Close ends the connection, unless an upgrade has taken it.
func (l *Line) Close() {
	if l.socket != nil {
		_ = l.socket.Close()
		l.socket = nil
	}
}
