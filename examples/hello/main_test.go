package main

import (
	"context"
	"net/http/httptest"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/server"
)

func Example() {
	signaling := must(server.New(server.Config{}))
	defer signaling.Close()
	web := httptest.NewServer(signaling)
	defer web.Close()

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	hello(ctx, client.Config{Servers: []string{web.URL}, Network: network.Config{Loopback: true}})
	// Output: Ann heard "hello"
}
