package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/sync/errgroup"

	"github.com/roomlink/roomlink/server"
)

const (
	requestTimeout  = 10 * time.Second
	idleTimeout     = 60 * time.Second
	shutdownTimeout = time.Second
	maxHeaderBytes  = 32 << 10
)

func startSignaling(ctx context.Context, p *process) (_ service, err error) {
	if p.handler, err = server.New(p.server); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.listen)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%w (choose another address with --listen or PORT)", err), p.handler.Close())
	}
	p.line.URL = signalingURL(listener.Addr(), p.certificates)
	if p.certificates != nil {
		// No HTTP/2: a guest sends its upgrade over the connection that redeemed its code.
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: p.certificates.get, NextProtos: []string{"http/1.1", acme.ALPNProto}})
	}
	log := p.server.Logger
	log.Info("listening", "address", listener.Addr().String(), "tls", p.certificates != nil, "trustProxy", p.server.TrustProxy || len(p.server.Proxies) > 0)

	mux := http.NewServeMux()
	mux.Handle("/", p.handler)
	mux.Handle("GET "+healthPath, p.health(ctx))
	web := newWebServer(mux, log)
	web.ConnState = p.handler.ConnState
	followers := p.followers()
	p.games.Add(1)
	return func(ctx context.Context) error {
		defer p.games.Done()
		ctx, stop := context.WithCancel(ctx)
		var helpers sync.WaitGroup
		for _, follow := range followers {
			helpers.Go(func() { follow(ctx) })
		}
		// The port closes first, so that a proxy sends the rooms elsewhere. They get
		// a part of the drain, so that the last has a new token before the relay goes.
		portClosed := make(chan struct{})
		web.RegisterOnShutdown(func() { close(portClosed) })
		helpers.Go(func() {
			<-portClosed
			log.Info("draining", "sockets", p.handler.Stats().Sockets, "within", p.drain.String())
			p.handler.Drain(context.WithoutCancel(ctx), p.drain*2/3)
		})
		err := serveHTTP(ctx, web, listener)
		stop()
		helpers.Wait()
		return errors.Join(err, p.handler.Close())
	}, nil
}

// followers returns what keeps the handler up to date. The bans are in force when it returns.
func (p *process) followers() (followers []func(context.Context)) {
	if p.dir != nil {
		bans := &banFollower{process: p}
		bans.update()
		followers = append(followers, bans.run)
	}
	if p.server.Private != nil {
		followers = append(followers, func(ctx context.Context) { p.dir.Watch(ctx, p.handler.RecheckTokens) })
	}
	if p.shardCheck != nil {
		followers = append(followers, p.followProxy)
	}
	return followers
}

func signalingURL(addr net.Addr, secured certificates) string {
	if secured == nil {
		return "ws://" + dialable(addr) + "/ws"
	}
	host, port, _ := net.SplitHostPort(dialable(addr))
	return "wss://" + strings.TrimSuffix(net.JoinHostPort(cmp.Or(secured.name(), host), port), ":443") + "/ws"
}

// newWebServer's timeouts end at an upgrade. From there the handler has its own.
func newWebServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: requestTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      2 * requestTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          stdlog.New(httpErrors{log}, "", 0),
	}
}

// httpErrors keeps failed handshakes, which any scanner causes, out of the usual log.
type httpErrors struct{ log *slog.Logger }

func (h httpErrors) Write(line []byte) (int, error) {
	level, text := slog.LevelWarn, strings.TrimSpace(string(line))
	if strings.HasPrefix(text, "http: TLS handshake error") {
		level = slog.LevelDebug
	}
	h.log.Log(context.Background(), level, text)
	return len(line), nil
}

// serveHTTP serves until ctx ends, then gives requests a moment to finish.
func serveHTTP(ctx context.Context, web *http.Server, listener net.Listener) error {
	var serving errgroup.Group
	ctx, stop := context.WithCancel(ctx)
	serving.Go(func() error {
		defer stop()
		return web.Serve(listener)
	})
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if web.Shutdown(grace) != nil {
		_ = web.Close() // It cuts the requests that are left, and the listener is already closed.
	}
	if err := serving.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
