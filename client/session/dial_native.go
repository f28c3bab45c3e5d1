//go:build !js

package session

import (
	"net/http"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/internal/wire"
)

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
