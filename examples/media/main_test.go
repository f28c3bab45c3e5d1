package main

import (
	"context"
	"crypto/rand"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/server"
	"github.com/roomlink/roomlink/server/relay"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testCall(t *testing.T, config server.Config, relayOnly bool) {
	handler, err := server.New(config)
	check(t, err)
	defer handler.Close()
	web := httptest.NewServer(handler)
	defer web.Close()
	s := settings{room: session.NewRoomID(), network: network.Config{Loopback: true}, relayOnly: relayOnly}
	s.server, err = session.ParseServer(web.URL)
	check(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var heard strings.Builder
	called := make(chan error, 1)
	go func() { called <- call(ctx, s) }()
	check(t, listen(ctx, s, &heard))
	check(t, <-called)
	if heard.String() != "heard 10 packets of audio/PCMU\n" {
		t.Errorf("the listener printed %q", heard.String())
	}
}

func TestDirectCall(t *testing.T) { testCall(t, server.Config{}, false) }

func TestRelayedCall(t *testing.T) {
	socket, err := net.ListenPacket("udp4", "127.0.0.1:0")
	check(t, err)
	secret := rand.Text()
	turn, err := relay.Start(relay.Config{Secret: secret, Packets: socket})
	check(t, err)
	defer turn.Close()
	testCall(t, server.Config{TURNSecret: secret, TURNURLs: []string{"turn:" + socket.LocalAddr().String()}}, true)
}
