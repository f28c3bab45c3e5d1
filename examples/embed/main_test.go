package main

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

func TestPagesAndSignalingShareAPort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		world := roomtest.New(t, roomtest.Config{})
		machine := world.Machine(roomtest.MachineConfig{})
		listener, err := machine.Listen(":80")
		check(err)
		ctx, stop := context.WithCancel(t.Context())
		served := make(chan error, 1)
		go func() { served <- serve(ctx, listener) }()
		url := "http://" + machine.Addr().String()

		config := roomtest.PlayerConfig{Client: client.Config{Servers: []string{url}}}
		host, guest := world.Player(config), world.Player(config)
		code, err := host.MustHost(client.RoomConfig{}).MintCode(client.CodeConfig{Short: true})
		check(err)
		guest.MustJoin(code.Short)

		browser := http.Client{Transport: &http.Transport{DialContext: guest.Network().Stack.DialContext, DisableKeepAlives: true}}
		response, err := browser.Get(url)
		check(err)
		defer response.Body.Close()
		if page, err := io.ReadAll(response.Body); string(page) != "Welcome to my game.\n" {
			t.Errorf("the page is %q: %v", page, err)
		}

		stop()
		check(<-served)
		host.Await(client.SignalingOffline)
	})
}
