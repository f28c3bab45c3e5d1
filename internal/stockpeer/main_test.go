package stockpeer

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/turn/v5"
	"github.com/pion/webrtc/v4"
	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	rtt        = 50 * time.Millisecond
	turnSecret = "shared"
)

var stunServers = []webrtc.ICEServer{{URLs: []string{"stun:server.test"}}}

// world is a virtual network with one room, and server.test for signaling, STUN and TURN.
type world struct {
	*simnet.Network
	t    *testing.T
	room wire.RoomID
}

func simulate(t *testing.T, test func(*testing.T, world)) {
	synctest.Test(t, func(t *testing.T) {
		w := world{simnet.New(simnet.Config{RTT: rtt}), t, wire.NewRoomID()}
		t.Cleanup(w.Close)
		machine := w.AddHost(simnet.HostConfig{Name: "server.test"})
		listener, err := machine.Listen("tcp", ":80")
		check(t, err)
		startSignaling(t, listener, server.Config{TURNSecret: turnSecret, TURNURLs: []string{"turn:server.test:3478"}})
		startRelay(t, machine)
		test(t, w)
	})
}

func startSignaling(t *testing.T, listener net.Listener, config server.Config) {
	handler, err := server.New(config)
	check(t, err)
	front := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}}
	front.Start()
	t.Cleanup(func() {
		front.Close()
		check(t, handler.Close())
	})
}

func startRelay(t *testing.T, machine *simnet.Host) {
	packets, err := machine.ListenPacket(t.Context(), "udp4", ":3478")
	check(t, err)
	relay, err := turn.NewServer(turn.ServerConfig{
		Realm:       "test",
		AuthHandler: turn.LongTermTURNRESTAuthHandler(turnSecret, nil),
		PacketConnConfigs: []turn.PacketConnConfig{{
			PacketConn: packets,
			RelayAddressGenerator: &turn.RelayAddressGeneratorStatic{
				RelayAddress: machine.Addr().AsSlice(), Address: "0.0.0.0", Net: machine.PionNet(),
			},
		}},
	})
	check(t, err)
	t.Cleanup(func() { check(t, relay.Close()) })
}

// place completes config for a new machine, which must end with no open socket.
func (w world) place(nat simnet.NAT, config Config) Config {
	machine := w.AddHost(simnet.HostConfig{NAT: nat})
	w.t.Cleanup(func() {
		synctest.Wait()
		if open := machine.OpenSockets(); open != 0 {
			w.t.Errorf("%d sockets were left open", open)
		}
	})
	config.Stack, config.Net, config.ServerURL, config.Room = machine, machine.PionNet(), "ws://server.test", w.room
	return config
}

func machineOf(p *Peer) *simnet.Host { return p.config.Stack.(*simnet.Host) }

func start(t *testing.T, role func(context.Context, Config) (*Peer, error), config Config) *Peer {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	p, err := role(ctx, config)
	check(t, err)
	t.Cleanup(p.Close)
	return p
}

// pair returns a host and a joiner that have seen each other join.
func (w world) pair() (host, joiner *Peer) {
	host = start(w.t, Host, w.place(simnet.Open, Config{}))
	joiner = start(w.t, Join, w.place(simnet.Open, Config{}))
	wantEvent(w.t, host, Event{Kind: Joined, Peer: joiner.ID()})
	wantEvent(w.t, joiner, Event{Kind: Joined, Peer: host.ID()})
	return host, joiner
}

func wantEvent(t *testing.T, p *Peer, want Event) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if got, err := p.Next(ctx); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v, want %+v", got, err, want)
	}
}

// wantDelivery expects a message to arrive, or to come back from a peer that echoes.
func wantDelivery(t *testing.T, from, to *Peer, label string) {
	t.Helper()
	check(t, from.Send(to.ID(), label, []byte("hello")))
	receiver, sender := to, from
	if to.config.Echo {
		receiver, sender = from, to
	}
	wantEvent(t, receiver, Event{Kind: Message, Peer: sender.ID(), Label: label, Data: []byte("hello")})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
