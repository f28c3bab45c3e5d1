// Package example is the set-up that the packages' Examples share.
package example

import (
	"log"
	"net/http/httptest"

	"github.com/roomlink/roomlink/server"
)

// Check is the examples' error handling.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Server runs a signaling server on loopback.
func Server(config server.Config) (url string, stop func()) {
	handler, err := server.New(config)
	Check(err)
	web := httptest.NewServer(handler)
	return web.URL, func() { web.Close(); _ = handler.Close() }
}

// OpenServer is Server with the default settings.
func OpenServer() (url string, stop func()) { return Server(server.Config{}) }
