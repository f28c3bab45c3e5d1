//go:build !js

package session_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/wire"
)

func TestLargeDescriptions(t *testing.T) {
	simulate(t, honest, func(w world) {
		receiver, sender := open(w.T, alice, w.dial(alice, w.machine())), open(w.T, bob, w.dial(bob, w.machine()))
		for _, size := range []int{40 << 10, wire.MaxSDPBytes} {
			sent := offer(strings.Repeat("a=line\r\n", size/8))
			must(w, sender.Send(alice.ID(), sent))
			if got := events(receiver, session.Received); len(got) != 1 || got[0].Message != sent {
				w.Errorf("%d bytes did not arrive whole", size)
			}
		}
		wantError(w.T, sender.Send(alice.ID(), offer(strings.Repeat("a", wire.MaxSDPBytes+1))), wire.ErrMalformed)
	})
}

func TestTheRosterFollowsTheServer(t *testing.T) {
	simulate(t, honest, func(w world) {
		s := open(w.T, alice, w.dial(alice, w.machine()))
		config := w.config(bob, w.machine())
		config.Opening, config.Target = new(offer("opening")), alice.ID()
		socket, err := session.Dial(w.Context(), config)
		must(w, errors.Join(err, socket.Close()))
		for _, want := range []session.Event{
			{Kind: session.RosterChanged, Roster: []identity.PeerID{alice.ID()}},
			{Kind: session.RosterChanged, Roster: []identity.PeerID{alice.ID(), bob.ID()}},
			{Kind: session.Received, Message: offer("opening")},
			{Kind: session.RosterChanged, Roster: []identity.PeerID{alice.ID()}},
		} {
			if got := <-s.Events(); got.Kind != want.Kind || got.Message != want.Message || !slices.Equal(got.Roster, want.Roster) {
				w.Fatalf("got %+v, want %+v", got, want)
			}
		}
	})
}

func TestAWrongClockTakesTheServersTime(t *testing.T) {
	simulate(t, honest, func(w world) {
		receiver := open(w.T, alice, w.dial(alice, w.net.AddHost(simnet.HostConfig{ClockSkew: -5 * time.Minute})))
		sender := open(w.T, bob, w.dial(bob, w.net.AddHost(simnet.HostConfig{ClockSkew: 5 * time.Minute})))
		must(w, sender.Send(alice.ID(), offer("v=0")))
		if got := events(receiver, session.Received); len(got) != 1 {
			w.Errorf("received %+v", got)
		}
	})
}

func TestAFailedDialSaysWhy(t *testing.T) {
	status := func(code int, retryAfter string) func(*testing.T) http.Handler {
		return func(*testing.T) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", retryAfter)
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(code)
			})
		}
	}
	frames := func(frames ...wire.Frame) func(*testing.T) http.Handler {
		return scripted(0, func(*testing.T) []wire.Frame { return frames })
	}
	for says, c := range map[string]struct {
		server func(*testing.T) http.Handler
		want   error
		takes  time.Duration
	}{
		"retry in 7s":        {server: status(http.StatusTooManyRequests, "7"), want: session.ErrRateLimited},
		"RATE_LIMIT_PER_MIN": {server: status(http.StatusTooManyRequests, "soon"), want: session.ErrRateLimited},
		"HTTP 404":           {server: status(http.StatusNotFound, ""), want: session.ErrUnreachable},
		"HTTP 302":           {server: status(http.StatusFound, ""), want: session.ErrUnreachable},
		"clock":              {server: frames(wire.Error{Code: wire.CodeRegisterRejected}), want: session.ErrClock},
		"full":               {server: frames(wire.Error{Code: wire.CodeRoomFull}), want: session.ErrRoomFull},
		"deadline":           {server: frames(), want: session.ErrUnreachable, takes: 30 * time.Second},
	} {
		simulate(t, c.server, func(w world) {
			machine, start := w.machine(), time.Now()
			_, err := session.Dial(w.Context(), w.config(alice, machine))
			wantError(w.T, err, c.want)
			if took := time.Since(start).Truncate(time.Second); took != c.takes || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "secret") {
				w.Errorf("after %v: %v; want %q after %v, and no token", took, err, says, c.takes)
			}
			if time.Sleep(time.Second); machine.OpenSockets() != 0 {
				w.Errorf("%s: a socket is left open", says)
			}
		})
	}
}
