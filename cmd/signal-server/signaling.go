package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/roomlink/roomlink/server"
)

const (
	requestTimeout  = 10 * time.Second
	idleTimeout     = 60 * time.Second
	shutdownTimeout = time.Second
	maxHeaderBytes  = 32 << 10
)

func startSignaling(ctx context.Context, s *settings, line *ready) (func(context.Context) error, error) {
	followTokens, err := openPrivate(ctx, s)
	if err != nil {
		return nil, err
	}
	handler, err := server.New(s.server)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.listen)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%w (choose another address with --listen or PORT)", err), handler.Close())
	}
	line.URL = "ws://" + dialable(listener.Addr()) + "/ws"
	log := s.server.Logger
	log.Info("listening", "address", listener.Addr(), "trustProxy", s.server.TrustProxy)

	// These timeouts end at the upgrade. From there the handler has its own.
	web := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: requestTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      2 * requestTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	return func(ctx context.Context) error {
		ctx, stop := context.WithCancel(ctx)
		var following sync.WaitGroup
		following.Go(func() { followTokens(ctx, handler) })
		defer following.Wait()
		defer stop()
		return errors.Join(serveHTTP(ctx, web, listener), handler.Close())
	}, nil
}

// serveHTTP serves until ctx ends, then gives requests a moment to finish.
func serveHTTP(ctx context.Context, web *http.Server, listener net.Listener) error {
	stopped := make(chan error, 1)
	go func() { stopped <- web.Serve(listener) }()
	select {
	case err := <-stopped:
		return errors.Join(err, web.Close())
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if web.Shutdown(grace) != nil {
		_ = web.Close() // It cuts the requests that are left, and the listener is already closed.
	}
	if err := <-stopped; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
