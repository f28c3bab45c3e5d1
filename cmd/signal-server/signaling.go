package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/crypto/acme"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server"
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

func signalingURL(addr net.Addr, secured certificates) string {
	if secured == nil {
		return "ws://" + dialable(addr) + wire.SocketPath
	}
	host, port, _ := net.SplitHostPort(dialable(addr))
	return "wss://" + strings.TrimSuffix(net.JoinHostPort(cmp.Or(secured.name(), host), port), ":443") + wire.SocketPath
}

// dialable returns a listener's address in a form that this machine can dial.
func dialable(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", tcp.Port)
	}
	return addr.String()
}
