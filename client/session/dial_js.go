package session

import (
	"net/http"

	"github.com/coder/websocket"
)

// dialOptions is empty: a page chooses neither the dialer nor the headers.
func dialOptions(*http.Client, http.Header, [][]byte) *websocket.DialOptions { return nil }
