package stockpeer

import (
	"context"
	"errors"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/server"
)

// The bounds keep the baseline honest: no handicap may creep in, and no tuning.
func TestJoinTime(t *testing.T) {
	for name, test := range map[string]struct {
		nat         simnet.NAT
		config      Config
		path        webrtc.ICECandidateType
		least, most time.Duration
	}{
		"direct": {simnet.Open, Config{}, webrtc.ICECandidateTypeHost, 11 * rtt, 13 * rtt},
		"NAT":    {simnet.PortRestricted, Config{ICEServers: stunServers}, webrtc.ICECandidateTypeSrflx, 20 * rtt, 25 * rtt},
		"TURN":   {simnet.Open, Config{FetchToken: true, RelayOnly: true}, webrtc.ICECandidateTypeRelay, 50 * rtt, 62 * rtt},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w world) {
				echoing := test.config
				echoing.Echo = true
				host := start(t, Host, w.place(test.nat, echoing))
				began := time.Now()
				joiner := start(t, Join, w.place(test.nat, test.config))
				wantEvent(t, joiner, Event{Kind: Joined, Peer: host.ID()})
				wantDelivery(t, joiner, host, Reliable)
				took := time.Since(began)
				t.Logf("first echo after %v", took)
				if took < test.least || took > test.most {
					t.Errorf("want %v to %v", test.least, test.most)
				}
				pair, err := joiner.PeerConnection(host.ID()).SCTP().Transport().ICETransport().GetSelectedCandidatePair()
				check(t, err)
				if pair.Remote.Typ != test.path {
					t.Errorf("connected over %v, want %v", pair, test.path)
				}
			})
		})
	}
}

func TestChannelsAndEvents(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		host, joiner := w.pair()
		for _, label := range []string{Reliable, Unreliable} {
			wantDelivery(t, host, joiner, label)
			wantDelivery(t, joiner, host, label)
			channel, reliable := joiner.Channel(host.ID(), label), label == Reliable
			if channel.Negotiated() || channel.Ordered() != reliable || (channel.MaxRetransmits() == nil) != reliable {
				t.Errorf("%s: negotiated %v, ordered %v, retransmits %v", label, channel.Negotiated(), channel.Ordered(), channel.MaxRetransmits())
			}
		}
		second := start(t, Join, w.place(simnet.Open, Config{}))
		wantEvent(t, host, Event{Kind: Joined, Peer: second.ID()})
		if err := joiner.Send(second.ID(), Reliable, nil); !errors.Is(err, errNoChannel) {
			t.Errorf("a send between joiners gave %v", err)
		}

		joiner.Close()
		wantEvent(t, host, Event{Kind: Left, Peer: joiner.ID()})
		if _, err := joiner.Next(t.Context()); !errors.Is(err, net.ErrClosed) {
			t.Errorf("Next after Close gave %v", err)
		}
		machineOf(second).SetOffline(true)
		wantEvent(t, host, Event{Kind: Left, Peer: second.ID()})
	})
}

func TestMesh(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		heard := make(chan Event, 1)
		start(t, Host, w.place(simnet.Open, Config{Mesh: true}))
		second := start(t, Join, w.place(simnet.Open, Config{Mesh: true, OnMessage: func(event Event) { heard <- event }}))
		third := start(t, Join, w.place(simnet.Open, Config{Mesh: true}))
		time.Sleep(time.Second)
		check(t, third.Send(second.ID(), Reliable, []byte("hello")))
		if event := <-heard; event.Peer != third.ID() || string(event.Data) != "hello" {
			t.Errorf("got %+v", event)
		}
	})
}

func TestBothEndsCloseAtOnce(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		w.SetConditions(simnet.Config{})
		host, joiner := w.pair()
		go host.Close()
		joiner.Close()
		if joiner.PeerConnection(host.ID()) != nil {
			t.Error("a connection outlived Close")
		}
	})
}

func TestUnreadMessagesWait(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		host, joiner := w.pair()
		for i := range 3 * maxUnread {
			check(t, joiner.Send(host.ID(), Reliable, []byte(strconv.Itoa(i))))
		}
		time.Sleep(10 * time.Second)
		host.inbox.mu.Lock()
		if unread := len(host.inbox.events); unread != maxUnread {
			t.Errorf("%d events are queued, want %d", unread, maxUnread)
		}
		host.inbox.mu.Unlock()
		// The rest is still unread at Close, which must not wait for it.
		for i := range maxUnread + 10 {
			wantEvent(t, host, Event{Kind: Message, Peer: joiner.ID(), Label: Reliable, Data: []byte(strconv.Itoa(i))})
		}
	})
}

func TestLinkOutlivesSignaling(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		host, joiner := w.pair()
		machineOf(joiner).CutStreams(false)
		time.Sleep(time.Minute)
		wantDelivery(t, host, joiner, Reliable)
	})
}

func TestICERestartIsAnswered(t *testing.T) {
	for _, offerer := range []string{"host", "joiner"} {
		t.Run(offerer, func(t *testing.T) {
			simulate(t, func(t *testing.T, w world) {
				from, to := w.pair()
				if offerer == "joiner" {
					from, to = to, from
				}
				l, conn := from.link(to.ID()), to.PeerConnection(from.ID())
				before, err := conn.SCTP().Transport().ICETransport().GetLocalParameters()
				check(t, err)
				l.holdCandidates()
				offer, err := l.conn.CreateOffer(&webrtc.OfferOptions{ICERestart: true})
				check(t, err)
				check(t, l.describe(wire.Offer, offer))
				time.Sleep(time.Minute)

				wantDelivery(t, from, to, Reliable)
				after, err := conn.SCTP().Transport().ICETransport().GetLocalParameters()
				if err != nil || after == before || to.PeerConnection(from.ID()) != conn {
					t.Errorf("ICE did not restart on the same connection: %v", err)
				}
			})
		})
	}
}

func TestEarlyCandidatesWaitForTheOffer(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		// This host does not serve, so it never learns the joiner's candidates, and
		// the link depends on the joiner having kept the host's.
		host, err := register(t.Context(), w.place(simnet.Open, Config{}))
		check(t, err)
		t.Cleanup(host.Close)
		host.running.Go(func() {
			for {
				frame, err := host.signaling.read(t.Context())
				if err != nil {
					return
				}
				if joined, ok := frame.(wire.PeerJoined); ok {
					if err := offerBehindCandidates(host, joined); err != nil {
						t.Error(err)
					}
				} else if signal, ok := frame.(wire.Signal); ok && signal.Message.Type == wire.Answer {
					host.handleSignal(signal.Signer, signal.Message)
				}
			}
		})
		joiner := start(t, Join, w.place(simnet.Open, Config{}))
		wantEvent(t, joiner, Event{Kind: Joined, Peer: host.ID()})
	})
}

func offerBehindCandidates(host *Peer, joined wire.PeerJoined) error {
	l, err := host.addLink(joined.Peer)
	if err != nil {
		return err
	}
	if err := l.createChannels(); err != nil {
		return err
	}
	offer, err := l.conn.CreateOffer(nil)
	if err != nil {
		return err
	}
	if err := l.conn.SetLocalDescription(offer); err != nil {
		return err
	}
	time.Sleep(time.Second)
	return host.signaling.send(joined.Peer, wire.Message{Type: wire.Offer, SDP: offer.SDP})
}

func TestFailures(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		want := func(role func(context.Context, Config) (*Peer, error), nat simnet.NAT, patience time.Duration, want error) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			if _, err := role(ctx, w.place(nat, Config{})); !errors.Is(err, want) {
				t.Errorf("error = %v, want %v", err, want)
			}
		}
		want(Join, simnet.Open, time.Minute, errNoHost)
		start(t, Host, w.place(simnet.Open, Config{}))
		want(Host, simnet.Open, time.Minute, errRoomTaken)
		for patience := rtt / 5; patience < 10*rtt; patience += rtt / 2 {
			want(Join, simnet.Open, patience, context.DeadlineExceeded)
		}
		want(Join, simnet.UDPBlocked, time.Hour, errEnded)
	})
}

func TestRealSocketsStayOnLoopback(t *testing.T) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	startSignaling(t, listener, server.Config{})
	config := Config{ServerURL: "ws://" + listener.Addr().String(), Room: wire.NewRoomID(), FetchToken: true}
	host, joiner := start(t, Host, config), start(t, Join, config)
	wantEvent(t, host, Event{Kind: Joined, Peer: joiner.ID()})
	wantDelivery(t, joiner, host, Reliable)
	for _, entry := range joiner.PeerConnection(host.ID()).GetStats() {
		if candidate, ok := entry.(webrtc.ICECandidateStats); ok && !net.ParseIP(candidate.IP).IsLoopback() {
			t.Errorf("a candidate is on %s", candidate.IP)
		}
	}
}

func TestNoNetConfinesSignalingToo(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		config := w.place(simnet.Open, Config{})
		config.Net = nil
		if _, err := Host(t.Context(), config); !errors.Is(err, network.ErrForbidden) {
			t.Errorf("error = %v, want %v", err, network.ErrForbidden)
		}
	})
}
