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
	"sync"
	"time"

	"github.com/roomlink/roomlink/server/relay"
)

// certificateAge is how soon a renewed certificate file takes effect.
const certificateAge = time.Minute

// startTURN also gives the signaling server its secret and URLs.
func startTURN(ctx context.Context, s *settings, line *ready) (func(context.Context) error, error) {
	if s.turn.listen == "" {
		return func(context.Context) error { return nil }, nil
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
	line.TURN = s.server.TURNURLs
	log.Info("TURN self-check passed", "public", started.PublicAddrs())
	return func(ctx context.Context) error {
		<-ctx.Done()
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

// certificateFiles serves a certificate, and follows its renewals.
type certificateFiles struct {
	chain, key, host string

	mu       sync.Mutex
	current  *tls.Certificate
	loadedAt time.Time
}

func (c *certificateFiles) load() error {
	c.loadedAt = time.Now()
	loaded, err := tls.LoadX509KeyPair(c.chain, c.key)
	if err != nil {
		return err
	}
	if c.loadedAt.After(loaded.Leaf.NotAfter) {
		return fmt.Errorf("the certificate expired on %s", loaded.Leaf.NotAfter.Format(time.DateOnly))
	}
	if err := loaded.Leaf.VerifyHostname(c.host); err != nil {
		return err
	}
	c.current = &loaded
	return nil
}

func (c *certificateFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.loadedAt) > certificateAge {
		_ = c.load() // The old one serves while the files are half renewed.
	}
	return c.current, nil
}
