//go:build !js

package session_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	scope      = session.NewRoomID().Scope()
	alice, bob = identity.Generate(), identity.Generate()
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func offer(sdp string) session.Message  { return session.Message{Type: session.Offer, SDP: sdp} }
func answer(sdp string) session.Message { return session.Message{Type: session.Answer, SDP: sdp} }

func sign(t *testing.T, key *identity.Key, in session.Scope, target identity.PeerID, message session.Message, at time.Time) session.Signal {
	t.Helper()
	signal, err := wire.SignSignal(key, in, target, message, at, wire.NewNonce())
	must(t, err)
	return signal
}

// fromBob is a good signal for alice.
func fromBob(t *testing.T, message session.Message) session.Signal {
	t.Helper()
	return sign(t, bob, scope, alice.ID(), message, time.Now())
}

func open(t *testing.T, key *identity.Key, transports ...session.Transport) *session.Session {
	t.Helper()
	s, err := session.New(session.Config{Key: key, Scope: scope})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	for _, transport := range transports {
		must(t, s.Attach(transport))
	}
	return s
}

// events returns those of one kind that come within a virtual second.
func events(s *session.Session, kind session.EventKind) (found []session.Event) {
	time.Sleep(time.Second)
	synctest.Wait()
	for len(s.Events()) > 0 {
		if event := <-s.Events(); event.Kind == kind {
			found = append(found, *event)
		}
	}
	return found
}

// pipe is a transport that the test works by hand, inside a bubble.
type pipe struct {
	name    string
	reach   session.Reach
	refusal error
	sent    int
	in      chan session.Signal
	closed  chan struct{}
	closing sync.Once
}

func newPipe(name string, reach session.Reach) *pipe {
	return &pipe{name: name, reach: reach, in: make(chan session.Signal), closed: make(chan struct{})}
}

func (p *pipe) String() string                      { return p.name }
func (p *pipe) Now() time.Time                      { return time.Now() }
func (p *pipe) Reach(identity.PeerID) session.Reach { return p.reach }

func (p *pipe) Send(session.Signal) error {
	if p.refusal == nil {
		p.sent++
	}
	return p.refusal
}

func (p *pipe) Receive() (session.Delivery, error) {
	select {
	case signal := <-p.in:
		return session.Delivery{Signal: &signal}, nil
	case <-p.closed:
		return session.Delivery{}, net.ErrClosed
	}
}

func (p *pipe) Close() error {
	p.closing.Do(func() { close(p.closed) })
	return nil
}

func (p *pipe) deliver(signal session.Signal) {
	p.in <- signal
	synctest.Wait()
}

// world is a virtual network with one web server on it.
type world struct {
	*testing.T
	net *simnet.Network
}

func simulate(t *testing.T, handler func(*testing.T) http.Handler, test func(world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := world{t, simnet.New(simnet.Config{RTT: 50 * time.Millisecond})}
		t.Cleanup(w.net.Close)
		listener, err := w.net.AddHost(simnet.HostConfig{Name: "signal.test"}).Listen("tcp", ":80")
		must(t, err)
		web := &http.Server{Handler: handler(t)}
		go func() { _ = web.Serve(listener) }()
		t.Cleanup(func() { _ = web.Close() })
		test(w)
	})
}

func honest(t *testing.T) http.Handler {
	signaling, err := server.New(server.Config{})
	must(t, err)
	t.Cleanup(func() { _ = signaling.Close() })
	return signaling
}

// scripted is a server that checks nothing. It claims that its clock is ahead by
// skew, sends what script gives, and then only listens.
func scripted(skew time.Duration, script func(*testing.T) []wire.Frame) func(*testing.T) http.Handler {
	return func(t *testing.T) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Date", time.Now().Add(skew).UTC().Format(http.TimeFormat))
			conn, err := websocket.Accept(w, r, nil)
			if err != nil {
				t.Error(err)
				return
			}
			defer func() { _ = conn.CloseNow() }()
			ctx := context.Background()
			_ = conn.Write(ctx, websocket.MessageText, []byte(`{"type":"unknown"`))
			for _, frame := range script(t) {
				data, err := wire.EncodeFrame(frame)
				if err != nil {
					t.Error(err)
				}
				_ = conn.Write(ctx, websocket.MessageText, data)
			}
			for err == nil {
				_, _, err = conn.Read(ctx)
			}
		})
	}
}

var bothListed = wire.RoomState{Peers: []identity.PeerID{bob.ID(), alice.ID()}}

func (w world) config(key *identity.Key, machine *simnet.Host) session.DialConfig {
	address, err := session.ParseServer("ws://signal.test?token=secret")
	must(w, err)
	return session.DialConfig{Server: address, Scope: scope, Key: key, Network: network.Config{Stack: machine, AllowPublicPlaintext: true}}
}

func (w world) machine() *simnet.Host { return w.net.AddHost(simnet.HostConfig{}) }

func (w world) dial(key *identity.Key, machine *simnet.Host) *session.WebSocket {
	w.Helper()
	ctx, cancel := context.WithCancel(w.Context())
	defer cancel() // The socket must outlive it.
	socket, err := session.Dial(ctx, w.config(key, machine))
	must(w, err)
	w.Cleanup(func() { must(w, socket.Close()) })
	return socket
}
