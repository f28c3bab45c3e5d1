package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/roomlink/roomlink/server/relay"
)

// startTURN also gives the signaling server its secret and URLs.
func startTURN(ctx context.Context, p *process) (service, error) {
	s := &p.settings
	if s.turn.listen == "" {
		return idle, nil
	}
	s.server.TURNSecret = cmp.Or(s.server.TURNSecret, rand.Text())
	config, log := s.turn.relay, s.server.Logger
	config.Secret, config.Logger = s.server.TURNSecret, log
	if err := listenTURN(ctx, s.turn, &config); err != nil {
		return nil, err
	}
	started, err := relay.Start(config)
	if errors.Is(err, relay.ErrNoPublicAddr) {
		return nil, fmt.Errorf("%w: give the one that players reach with --turn-public-ip", err)
	} else if err != nil {
		return nil, err
	}
	// A signal that arrives now ends the service once it has started.
	warnings, err := started.SelfCheck(context.WithoutCancel(ctx))
	if err != nil {
		return nil, errors.Join(err, started.Close())
	}
	for _, warning := range warnings {
		log.Warn("TURN: " + warning)
	}
	if len(s.server.TURNURLs) == 0 {
		s.server.TURNURLs = turnURLsOf(s.turn.host, started, config.Streams)
	}
	p.line.TURN, p.relay = s.server.TURNURLs, started
	log.Info("TURN self-check passed", "public", started.PublicAddrs())
	p.games.Add(1)
	return func(ctx context.Context) error {
		defer p.games.Done()
		<-ctx.Done()
		drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.drain)
		defer cancel()
		started.Drain(drain)
		log.Info("TURN is stopping", "allocations", started.Stats().Allocations)
		return started.Close()
	}, nil
}

// listenTURN opens config's sockets: UDP and TCP on one port, then TLS.
func listenTURN(ctx context.Context, s turnSettings, config *relay.Config) (err error) {
	var (
		system net.ListenConfig
		plain  net.Listener
	)
	// For port 0, the port that TCP picks may be taken for UDP.
	for range 3 {
		if plain, err = system.Listen(ctx, "tcp", s.listen); err != nil {
			break
		}
		if config.Packets, err = system.ListenPacket(ctx, "udp", plain.Addr().String()); err == nil {
			break
		}
		_ = plain.Close()
	}
	if err != nil {
		return fmt.Errorf("%w (choose another address with --turn-listen)", err)
	}
	if config.Streams = []net.Listener{plain}; s.tlsListen == "" {
		return nil
	}
	secured, err := system.Listen(ctx, "tcp", s.tlsListen)
	if err != nil {
		return errors.Join(fmt.Errorf("%w (choose another address with --turn-tls-listen)", err), plain.Close(), config.Packets.Close())
	}
	config.Streams = append(config.Streams, tls.NewListener(secured, &tls.Config{GetCertificate: s.certificate.get}))
	return nil
}

// turnURLsOf takes the listeners in the order that listenTURN gives.
func turnURLsOf(host string, started *relay.Server, listeners []net.Listener) (urls []string) {
	hosts := []string{host}
	if host == "" {
		hosts = nil
		for _, addr := range started.PublicAddrs() {
			hosts = append(hosts, addr.String())
		}
	}
	for _, host := range hosts {
		at := func(listener net.Listener) string {
			return net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
		}
		urls = append(urls, "turn:"+at(listeners[0]), "turn:"+at(listeners[0])+"?transport=tcp")
		for _, secured := range listeners[1:] {
			urls = append(urls, "turns:"+at(secured))
		}
	}
	return urls
}
