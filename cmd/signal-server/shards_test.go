package main

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

func TestOnlyTheProxysWordMovesAShard(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s, err := readSettings(flags{Listen: "127.0.0.1:0"}, variables{}.get, slog.New(slog.DiscardHandler))
	check(t, err)
	p := &process{settings: s, instance: "this"}
	service, err := startSignaling(ctx, p)
	check(t, err)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer cancel()
	serving.Go(func() { _ = service(ctx) })
	ws := register(ctx, t, p.line.URL)
	defer func() { _ = ws.CloseNow() }()

	for _, c := range []struct {
		instance      string
		routed, moves bool
	}{{"this", true, false}, {"other", true, true}, {"other", false, false}, {"", true, false}} {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set(instanceHeader, c.instance); c.routed {
				w.Header().Set(shardHeader, r.FormValue("shard"))
			}
		}))
		p.shardCheck = new(environment).shardCheck(proxy.URL)
		if moved, err := p.movedShards(ctx, proxy.Client().Transport); (len(moved) == 1) != c.moves || (err == nil) != (c.routed && c.instance != "") {
			t.Errorf("%+v: %v, %v", c, moved, err)
		}
		proxy.Close()
	}
}
