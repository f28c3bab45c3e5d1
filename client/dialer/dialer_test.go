//go:build !js

package dialer_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/network"
)

var hello = session.Message{Type: session.Offer, SDP: "v=0"}

func (w *world) host(config dialer.Config) *peer {
	config.Host = hosts
	host := w.start(config)
	host.await(dialer.ServerUp)
	return host
}

func TestServersStartInOrderAndLosersAreClosed(t *testing.T) {
	simulate(t, 4, func(w *world) {
		w.servers[0].SetOffline(true)
		w.servers[1].stop()
		host := w.start(dialer.Config{Host: hosts})
		if up := host.await(dialer.ServerUp); up.Server != w.servers[2].address || !up.Chosen {
			w.Fatalf("got %+v, want the first server that works", up)
		}
		time.Sleep(time.Second)
		// A silent server has 250 ms to itself, and one that refuses only its round trip.
		for i, want := range [][]time.Duration{{0}, {250 * time.Millisecond}, {250*time.Millisecond + rtt}, nil} {
			if at, open := host.dialed(w.servers[i]); !slices.Equal(at, want) || (open == 1) != (i == 2) {
				w.Fatalf("server %d was dialed at %v, want %v, and has %d connections", i, at, want, open)
			}
		}
	})
}

func TestAJoinerLeavesAnEmptyServerAndHearsOnlyTheHost(t *testing.T) {
	simulate(t, 2, func(w *world) {
		second := dialer.Config{Servers: []session.Server{w.servers[1].address}}
		host, stranger := w.host(second), w.host(second)
		guest := w.start(dialer.Config{Host: host.key.ID(), Open: true})
		time.Sleep(5 * rtt) // Before it looks at the first server again.
		if _, open := guest.dialed(w.servers[0]); open != 0 || guest.count(dialer.ServerUp) != 0 {
			w.Fatalf("%d connections to the empty server, and events %+v", open, guest.seen())
		}
		wantError(w, guest.dialer.Outcomes()[0].Err, dialer.ErrRoomNotFound)
		wantError(w, guest.dialer.Outcomes()[1].Err, dialer.ErrHostSilent)
		must(w, stranger.dialer.Send(guest.key.ID(), hello))
		w.admit(host, guest)
		if guest.count(dialer.Received) != 1 || guest.dialer.Outcomes()[1].Err != nil {
			w.Fatalf("events %+v, outcomes %v", guest.seen(), guest.dialer.Outcomes())
		}
	})
}

func TestAFailureReportsEachRoute(t *testing.T) {
	simulate(t, 2, func(w *world) {
		w.servers[0].stop()
		w.servers[1].serve(http.NotFoundHandler())
		forbidden, err := session.ParseServer("ws://0.0.0.0?token=secret")
		must(w, err)
		guest := w.start(dialer.Config{Servers: []session.Server{w.servers[0].address, w.servers[1].address, forbidden}})
		err = guest.await(dialer.Failed).Err
		wantError(w, err, session.ErrUnreachable)
		wantError(w, err, network.ErrForbidden)
		report, _ := errors.AsType[*dialer.Error](err)
		for i, says := range []string{"refused", "HTTP 404", "not allowed"} {
			if outcome := report.Outcomes[i]; !strings.Contains(outcome.Err.Error(), says) || !strings.Contains(err.Error(), outcome.Route) {
				w.Fatalf("route %d in %q does not say %q", i, err, says)
			}
		}
		if strings.Contains(err.Error(), "secret") || time.Since(guest.began) > 4*rtt {
			w.Fatalf("after %v: %v", time.Since(guest.began), err)
		}
	})
}

func TestARepeatedURLKeepsThePlayersToken(t *testing.T) {
	simulate(t, 1, func(w *world) {
		tokens := make(chan string, 1)
		w.servers[0].serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { tokens <- r.URL.Query().Get("token") }))
		own, err := session.ParseServer(w.servers[0].address.String() + "?token=secret")
		must(w, err)
		w.start(dialer.Config{Servers: []session.Server{w.servers[0].address, own}}).await(dialer.Failed)
		if token := <-tokens; token != "secret" {
			w.Fatalf("the server got the token %q", token)
		}
	})
}

func TestRetryAfterIsWaitedForEvenWhenWoken(t *testing.T) {
	for header, want := range map[string]time.Duration{"20": 20 * time.Second, "": 10 * time.Second} {
		simulate(t, 1, func(w *world) {
			w.servers[0].serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", header)
				w.WriteHeader(http.StatusTooManyRequests)
			}))
			host := w.start(dialer.Config{Host: hosts})
			time.Sleep(time.Second)
			wantError(w, host.dialer.Outcomes()[0].Err, session.ErrRateLimited)
			w.servers[0].start(0)
			host.dialer.Wake()
			host.await(dialer.ServerUp)
			if at, _ := host.dialed(w.servers[0]); len(at) != 2 || at[1].Truncate(time.Second) != want {
				w.Fatalf("dialed at %v, want one wait of %v", at, want)
			}
		})
	}
}

func TestAMemberRetriesUntilSpentAndAHostForEver(t *testing.T) {
	simulate(t, 1, func(w *world) {
		host, site := w.host(dialer.Config{}), w.servers[0]
		member := w.start(dialer.Config{})
		w.admit(host, member)
		time.Sleep(10 * time.Second)
		site.stop()
		wantError(w, member.await(dialer.Offline).Err, session.ErrUnreachable)
		wantError(w, member.dialer.Send(host.key.ID(), hello), session.ErrOffline)
		time.Sleep(10 * time.Minute)
		at, _ := member.dialed(site)
		if len(at) != 5 {
			w.Fatalf("dialed at %v, want the join, one try at once and three more", at)
		}
		for i, want := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
			if wait := at[i+2] - at[i+1] - rtt; wait < want*3/4 || wait > want*5/4 {
				w.Fatalf("waited %v, want about %v", wait, want)
			}
		}
		site.start(0)
		host.await(dialer.Online)
		if member.count(dialer.Online) != 0 {
			w.Fatalf("the member came back unwoken")
		}
		member.dialer.Wake()
		member.await(dialer.Online)
		must(w, member.dialer.Send(host.key.ID(), hello))
		host.await(dialer.Received)
		if member.count(dialer.ServerDown) != 1 || member.count(dialer.Offline) != 1 {
			w.Fatalf("events %+v, want one notice of the close", member.seen())
		}
	})
}

func TestAReplayedProofCostsOnlyAReconnect(t *testing.T) {
	simulate(t, 1, func(w *world) {
		host := w.host(dialer.Config{})
		twin := w.host(dialer.Config{Key: host.key})
		must(w, twin.dialer.Close())
		wantError(w, host.await(dialer.ServerDown).Err, session.ErrSuperseded)
		host.await(dialer.ServerUp)

		twin = w.host(dialer.Config{Key: host.key})
		wantError(w, host.await(dialer.Offline).Err, dialer.ErrDuplicateKey)
		time.Sleep(time.Minute)
		if at, _ := twin.dialed(w.servers[0]); len(at) != 1 {
			w.Fatalf("the twin had to dial at %v", at)
		}
		must(w, twin.dialer.Close())
		time.Sleep(time.Minute)
		host.await(dialer.Online)
	})
}

func TestAServerCannotTurnTimeBack(t *testing.T) {
	for _, c := range []struct {
		first, second time.Duration
		accepted      bool
	}{
		{0, -time.Hour, false},
		{-time.Hour, -2 * time.Hour, false},
		{-time.Hour, -time.Hour, true}, // It is this machine's clock that is off.
		{time.Hour, 0, true},           // The first server's was.
		{0, time.Hour, true},
	} {
		simulate(t, 1, func(w *world) {
			w.servers[0].start(c.first)
			host := w.start(dialer.Config{Host: hosts})
			if skew := time.Until(host.await(dialer.ServerUp).Via.Now()); (skew - c.first).Abs() > 2*time.Second {
				w.Fatalf("%+v: the connection's clock is %v ahead", c, skew)
			}
			w.servers[0].start(c.second)
			time.Sleep(20 * time.Second)
			err := host.dialer.Outcomes()[0].Err
			if (host.count(dialer.ServerUp) == 2) != c.accepted || !c.accepted && !strings.Contains(err.Error(), "clock") {
				w.Fatalf("%+v: outcome %v", c, err)
			}
		})
	}
}

func TestStartNeedsARoute(t *testing.T) {
	_, err := dialer.Start(dialer.Config{Key: identity.Generate(), Scope: session.NewRoomID().Scope()})
	wantError(t, err, dialer.ErrNoRoute)
}

// checkNotices fails on a loss or a return that is reported twice, and on anything after Failed.
func checkNotices(t *rapid.T, events []dialer.Event) {
	up, offline := false, false
	for i, event := range events {
		switch kind := event.Kind; {
		case kind == dialer.ServerUp && !up, kind == dialer.ServerDown && up:
			up = !up
		case kind == dialer.Offline && !offline && event.Err != nil, kind == dialer.Online && offline:
			offline = !offline
		case kind == dialer.Failed && i == len(events)-1:
		case slices.Contains([]dialer.EventKind{dialer.ServerUp, dialer.ServerDown, dialer.Offline, dialer.Online, dialer.Failed}, kind):
			t.Fatalf("event %d is out of turn in %+v", i, events)
		}
	}
}

func TestClosesFailuresAndWakeUpsInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) { // The bubble fails it if a goroutine is left.
			w := newWorld(t, rapid.IntRange(1, 3).Draw(t, "servers"))
			all := []*peer{w.host(dialer.Config{}), w.start(dialer.Config{})}
			w.admit(all[0], all[1])
			for range rapid.IntRange(0, 40).Draw(t, "steps") {
				p, s := all[rapid.IntRange(0, 1).Draw(t, "peer")], w.servers[rapid.IntRange(0, len(w.servers)-1).Draw(t, "server")]
				switch rapid.IntRange(0, 6).Draw(t, "action") {
				case 0:
					s.stop()
				case 1:
					s.start(0)
				case 2:
					s.SetOffline(rapid.Bool().Draw(t, "silent"))
				case 3:
					p.CutStreams(rapid.Bool().Draw(t, "silently"))
				case 4:
					twin := w.start(dialer.Config{Key: p.key, Host: hosts, Servers: []session.Server{s.address}})
					time.Sleep(2 * rtt)
					must(t, twin.dialer.Close())
				default:
					p.dialer.Wake()
				}
				time.Sleep(rapid.SampledFrom([]time.Duration{0, rtt / 2, rtt, 3 * rtt, 300 * time.Millisecond, 6 * time.Second}).Draw(t, "pause"))
				for _, s := range w.servers {
					if _, open := p.dialed(s); open > 1 {
						t.Fatalf("%d attempts at once", open)
					}
				}
			}
			for _, p := range all {
				must(t, p.dialer.Close())
				if open := p.OpenSockets(); open != 0 {
					t.Fatalf("%d sockets outlive Close", open)
				}
				events := p.seen()
				checkNotices(t, events)
				dials, _ := p.dialed(w.servers[0])
				p.dialer.Wake()
				wantError(t, p.dialer.Send(all[0].key.ID(), hello), session.ErrOffline)
				time.Sleep(time.Minute)
				if later, open := p.dialed(w.servers[0]); len(later) != len(dials) || open+p.OpenSockets() != 0 || len(p.seen()) != len(events) {
					t.Fatalf("it went on after Close: dials at %v, events %+v", later, p.seen())
				}
			}
		})
	})
}
