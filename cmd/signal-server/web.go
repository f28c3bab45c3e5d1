package main

import (
	"context"
	"errors"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	requestTimeout  = 10 * time.Second
	idleTimeout     = 60 * time.Second
	shutdownTimeout = time.Second
	maxHeaderBytes  = 32 << 10
)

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
