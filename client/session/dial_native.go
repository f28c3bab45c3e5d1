//go:build !js

package session

import (
	"context"
	"net/http"
	"net/url"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/internal/wire"
)

// open sets w.conn, and returns the answer to the upgrade if there was one.
func (w *WebSocket) open(ctx context.Context, client *http.Client, target *url.URL, _ DialConfig, frames [][]byte) (*http.Response, error) {
	conn, response, err := websocket.Dial(ctx, target.String(), dialOptions(client, w.access.Header(), frames))
	if err == nil {
		conn.SetReadLimit(wire.MaxFrameBytes)
		w.conn = conn
	}
	return response, err
}

// dialOptions puts a copy of as many opening frames as fit into the upgrade
// request, which saves a round trip on servers that read it.
func dialOptions(client *http.Client, header http.Header, frames [][]byte) *websocket.DialOptions {
	for n := len(frames); n > 0; n-- {
		if value, ok := wire.EncodeEarly(frames[:n]); ok {
			header.Set(wire.EarlyHeader, value)
			break
		}
	}
	return &websocket.DialOptions{HTTPClient: client, HTTPHeader: header}
}
