//go:build !js

package dialer_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const rtt = 50 * time.Millisecond

// tb is a *testing.T or a *rapid.T.
type tb interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

func must(t tb, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t tb, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// world is one room's servers on a virtual network.
type world struct {
	tb
	net     *simnet.Network
	scope   session.Scope
	servers []*site
}

func newWorld(t tb, servers int) *world {
	w := &world{tb: t, net: simnet.New(simnet.Config{RTT: rtt}), scope: session.NewRoomID().Scope()}
	t.Cleanup(w.net.Close)
	for range servers {
		s := &site{Host: w.net.AddHost(simnet.HostConfig{}), t: t}
		var err error
		s.address, err = session.ParseServer("ws://" + s.Addr().String())
		must(t, err)
		s.start(0)
		t.Cleanup(func() { s.stop() })
		w.servers = append(w.servers, s)
	}
	return w
}

func simulate(t *testing.T, servers int, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newWorld(t, servers)) })
}

type site struct {
	*simnet.Host
	t       tb
	address session.Server
	stop    func()
}

// serve replaces whatever the site runs.
func (s *site) serve(handler http.Handler) {
	if s.stop != nil {
		s.stop()
	}
	listener, err := s.Listen("tcp", ":80")
	must(s.t, err)
	web := &http.Server{Handler: handler}
	go func() { _ = web.Serve(listener) }()
	s.stop = func() { _, _ = web.Close(), listener.Close() }
}

// start runs a fresh signaling server whose clock is ahead by skew.
func (s *site) start(skew time.Duration) {
	now := func() time.Time { return time.Now().Add(skew) }
	signaling, err := server.New(server.Config{RateLimitPerMin: 1 << 20, Now: now})
	must(s.t, err)
	s.serve(signaling)
	stopWeb := s.stop
	s.stop = func() { stopWeb(); _ = signaling.Close() }
}

// peer is a dialer on a machine that records its dials.
type peer struct {
	*simnet.Host
	dialer *dialer.Dialer
	key    *identity.Key
	t      tb
	began  time.Time

	mu      sync.Mutex
	dials   map[netip.Addr][]time.Duration
	open    map[netip.Addr]int
	events  []dialer.Event
	awaited int
}

// hosts stands for the peer's own id in a dialer.Config.
const hosts identity.PeerID = "self"

func (w *world) start(config dialer.Config) *peer {
	p := &peer{
		Host: w.net.AddHost(simnet.HostConfig{}), key: identity.Generate(), t: w, began: time.Now(),
		dials: map[netip.Addr][]time.Duration{}, open: map[netip.Addr]int{},
	}
	if config.Key != nil {
		p.key = config.Key
	}
	if config.Host == hosts {
		config.Host = p.key.ID()
	}
	if config.Servers == nil {
		for _, s := range w.servers {
			config.Servers = append(config.Servers, s.address)
		}
	}
	config.Key, config.Scope, config.Network = p.key, w.scope, network.Config{Stack: p, AllowPublicPlaintext: true}
	var err error
	p.dialer, err = dialer.Start(config)
	must(w, err)
	w.Cleanup(func() { _ = p.dialer.Close() })
	go func() {
		for event := range p.dialer.Events() {
			p.mu.Lock()
			p.events = append(p.events, event)
			p.mu.Unlock()
		}
	}()
	return p
}

// admit has host answer guest, and guest take that for having found the room.
func (w *world) admit(host, guest *peer) {
	guest.await(dialer.Contact)
	time.Sleep(rtt)
	must(w, host.dialer.Send(guest.key.ID(), session.Message{Type: session.Offer, SDP: "v=0"}))
	heard := guest.await(dialer.Received)
	guest.dialer.Found(heard.Via, heard.Peer)
	guest.await(dialer.ServerUp)
}

func (p *peer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	to := netip.MustParseAddrPort(address).Addr()
	p.mu.Lock()
	p.dials[to] = append(p.dials[to], time.Since(p.began))
	p.open[to]++
	p.mu.Unlock()
	release := sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.open[to]--
	})
	conn, err := p.Host.DialContext(ctx, network, address)
	if err != nil {
		release()
		return nil, err
	}
	return countedConn{conn, release}, nil
}

type countedConn struct {
	net.Conn
	release func()
}

func (c countedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

// dialed returns when s was dialed, and how many of those are in flight or open.
func (p *peer) dialed(s *site) (at []time.Duration, open int) {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.dials[s.Addr()]), p.open[s.Addr()]
}

func (p *peer) seen() []dialer.Event {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.events)
}

func (p *peer) count(kind dialer.EventKind) int {
	return len(slices.DeleteFunc(p.seen(), func(event dialer.Event) bool { return event.Kind != kind }))
}

// await passes over events up to the next of a kind, for at most a minute.
func (p *peer) await(kind dialer.EventKind) dialer.Event {
	p.t.Helper()
	for range time.Minute / (rtt / 2) {
		for _, event := range p.seen()[p.awaited:] {
			if p.awaited++; event.Kind == kind {
				return event
			}
		}
		time.Sleep(rtt / 2)
	}
	p.t.Fatalf("no event of kind %d among %+v", kind, p.seen())
	return dialer.Event{}
}
