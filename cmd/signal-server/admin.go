package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/go-json-experiment/json"
)

const (
	healthPath = "/healthz"
	roomsPath  = "/api/rooms"
	// instanceHeader tells one process's health from another's.
	instanceHeader = "Roomlink-Instance"
)

// startAdmin serves what is not for players. It outlasts the drain, to report on it.
func startAdmin(ctx context.Context, p *process) (service, error) {
	if p.adminListen == "" {
		return idle, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.adminListen)
	if err != nil {
		return nil, fmt.Errorf("%w (choose another address with --admin-listen)", err)
	}
	p.line.Admin = "http://" + listener.Addr().String()
	if listener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		p.server.Logger.Warn("the admin address is on every interface, and its metrics need no login: give --admin-listen a loopback or private address", "address", listener.Addr().String())
	}
	mux := http.NewServeMux()
	mux.Handle("GET "+healthPath, p.health(ctx))
	mux.Handle("GET /metrics", p.metrics())
	mux.HandleFunc("GET "+roomsPath, p.listRooms)
	return func(ctx context.Context) error {
		drained, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		defer context.AfterFunc(ctx, func() { p.games.Wait(); stop() })()
		return serveHTTP(drained, newWebServer(mux, p.server.Logger), listener)
	}, nil
}

// health fails once ctx has ended.
func (p *process) health(ctx context.Context) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if ctx.Err() != nil {
			http.Error(w, "draining", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set(instanceHeader, p.instance)
		_, _ = io.WriteString(w, "ok\n")
	}
}

func (p *process) listRooms(w http.ResponseWriter, r *http.Request) {
	if p.login == nil {
		http.Error(w, "this server has no owner: start it with --state DIR", http.StatusForbidden)
	} else if _, ok := p.login(r); !ok {
		http.Error(w, "this takes the owner token from the server's own directory", http.StatusForbidden)
	} else {
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, p.handler.Rooms()) // Nothing can be done for a client that has gone.
	}
}
