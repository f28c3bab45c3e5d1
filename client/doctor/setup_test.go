//go:build !js

package doctor_test

import (
	"log"
	"net/http/httptest"

	"github.com/roomlink/roomlink/server"
)

// check is the examples' error handling.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// localServer runs a signaling server on loopback, for the examples.
func localServer() (url string, stop func()) {
	handler, err := server.New(server.Config{})
	check(err)
	web := httptest.NewServer(handler)
	return web.URL, func() { web.Close(); _ = handler.Close() }
}
