package relay

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/stun/v4"
	"github.com/pion/turn/v5"
	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/internal/pionlog"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/server/internal/turnauth"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a relay on a virtual network. Its clients are pion's.
type rig struct {
	*simnet.Network
	*Server
	t       *testing.T
	machine *simnet.Host
}

func simulate(t *testing.T, config Config, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, simnet.HostConfig{IPv6: true})
		check(t, r.start(config))
		test(r)
	})
}

func newRig(t *testing.T, machine simnet.HostConfig) *rig {
	r := &rig{Network: simnet.New(simnet.Config{RTT: 20 * time.Millisecond}), t: t}
	t.Cleanup(r.Network.Close)
	r.machine = r.AddHost(machine)
	return r
}

func (r *rig) start(config Config) (err error) {
	listener, err := r.machine.Listen("tcp", ":3478")
	check(r.t, err)
	config.Packets, err = r.machine.ListenPacket(r.t.Context(), "udp", ":3478")
	check(r.t, err)
	config.Secret, config.Stack, config.Streams = "secret", r.machine, []net.Listener{listener}
	if r.Server, err = Start(config); err == nil {
		r.t.Cleanup(func() { check(r.t, r.Server.Close()) })
	}
	return err
}

func (r *rig) address() string { return netip.AddrPortFrom(r.machine.PublicAddr(), 3478).String() }

func (r *rig) newHost() *simnet.Host { return r.AddHost(simnet.HostConfig{}) }

func (r *rig) socket(host *simnet.Host, port string) (net.PacketConn, net.Addr) {
	conn, err := host.ListenPacket(r.t.Context(), "udp4", net.JoinHostPort(host.Addr().String(), port))
	check(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return conn, conn.LocalAddr()
}

func (r *rig) client(host *simnet.Host, username, secret string) *turn.Client {
	conn, _ := r.socket(host, "0")
	client, err := turn.NewClient(&turn.ClientConfig{
		TURNServerAddr: r.address(), Conn: conn, Net: host.PionNet(), LoggerFactory: pionlog.Factory(slog.New(slog.DiscardHandler)),
		Username: username, Password: turnauth.Credential(secret, username),
	})
	check(r.t, err)
	check(r.t, client.Listen())
	r.t.Cleanup(client.Close)
	return client
}

func tokenOf(peer string) string { return turnauth.Username(peer, time.Now().Add(5*time.Minute)) }

func (r *rig) allocate(host *simnet.Host, peer string) (net.PacketConn, error) {
	relayed, err := r.client(host, tokenOf(peer), "secret").Allocate()
	if err == nil {
		r.t.Cleanup(func() { _ = relayed.Close() })
	}
	return relayed, err
}

func (r *rig) mustAllocate(host *simnet.Host, peer string) net.PacketConn {
	r.t.Helper()
	relayed, err := r.allocate(host, peer)
	check(r.t, err)
	return relayed
}

// arrivals counts the packets from sender that reach conn until a second passes without one.
func arrivals(conn net.PacketConn, sender net.Addr) (count int) {
	for buffer := make([]byte, 1500); ; {
		_ = conn.SetReadDeadline(time.Now().Add(time.Second))
		_, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return count
		} else if from.String() == sender.String() {
			count++
		}
	}
}

func passes(from, to net.PacketConn) bool {
	_, err := from.WriteTo([]byte("hello, relay"), to.LocalAddr())
	return err == nil && arrivals(to, from.LocalAddr()) == 1
}

func wantCode(t *testing.T, err error, want stun.ErrorCode) {
	t.Helper()
	if refusal, ok := errors.AsType[*stun.TurnError](err); !ok || refusal.ErrorCodeAttr.Code != want {
		t.Errorf("got %v, want code %d", err, want)
	}
}

func TestExpiryIsCheckedOnAllocateOnly(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		host, username := r.newHost(), tokenOf("a")
		relayed := r.mustAllocate(host, "a")
		time.Sleep(2 * time.Hour)
		if peer, _ := r.socket(r.newHost(), "0"); !passes(relayed, peer) || !passes(peer, relayed) {
			r.t.Error("the allocation did not outlast its token")
		}
		for _, c := range [][2]string{{username, "secret"}, {tokenOf("a"), "another"}, {"a", "secret"}, {tokenOf(""), "secret"}} {
			_, err := r.client(host, c[0], c[1]).Allocate()
			wantCode(r.t, err, stun.CodeUnauthorized)
		}
	})
}

func TestQuotas(t *testing.T) {
	simulate(t, Config{PerPeer: 2, PerAddress: 3, PortMin: 5000, PortMax: 5004}, func(r *rig) {
		home := r.newHost()
		first := r.mustAllocate(home, "a")
		r.mustAllocate(r.newHost(), "a")
		_, err := r.allocate(r.newHost(), "a")
		wantCode(r.t, err, stun.CodeAllocQuotaReached)

		r.mustAllocate(home, "b")
		r.mustAllocate(home, "c")
		_, err = r.allocate(home, "d")
		wantCode(r.t, err, stun.CodeAllocQuotaReached)
		check(r.t, first.Close())
		r.mustAllocate(home, "a")

		if port := addrPortOf(r.mustAllocate(r.newHost(), "e").LocalAddr()).Port(); port < 5000 || port > 5004 {
			r.t.Errorf("port %d is outside the range", port)
		}
		_, err = r.allocate(r.newHost(), "f")
		wantCode(r.t, err, stun.CodeInsufficientCapacity)
	})
}

func TestBandwidthIsCappedByPeerAndAddress(t *testing.T) {
	const limit, size, seconds = 100_000, 1000 - packetOverhead, 4
	for peers, share := range map[string]int{"a": 1, "a a": 1, "a b c d e f": peersPerAddress} {
		simulate(t, Config{Bandwidth: limit}, func(r *rig) {
			home, received := r.newHost(), make(chan int)
			var senders []net.PacketConn
			for peer := range strings.FieldsSeq(peers) {
				senders = append(senders, r.mustAllocate(home, peer))
			}
			var sinks []net.Addr
			for _, sender := range senders {
				sink, addr := r.socket(r.newHost(), "0")
				sinks = append(sinks, addr)
				go func() { received <- arrivals(sink, sender.LocalAddr()) }()
			}
			for range seconds * 200 {
				for i, sender := range senders {
					_, err := sender.WriteTo(make([]byte, size), sinks[i])
					check(r.t, err)
				}
				time.Sleep(5 * time.Millisecond)
			}
			total, want := 0, share*limit*seconds/1000
			for range senders {
				total += <-received
			}
			if total < want*9/10 || total > want*12/10 {
				r.t.Errorf("peers %s got %d packets through, want about %d", peers, total, want)
			}
		})
	}
}

func TestConnectionsWithoutAnAllocationAreBoundedAndEnd(t *testing.T) {
	simulate(t, Config{PerAddress: 1}, func(r *rig) {
		home := r.newHost()
		lasts := func(conn net.Conn) time.Duration {
			began := time.Now()
			_ = conn.SetDeadline(began.Add(time.Minute))
			if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
				r.t.Error("the connection stayed open")
			}
			_ = conn.Close()
			return time.Since(began).Round(time.Second)
		}
		dial := func() net.Conn {
			conn, err := home.DialContext(r.t.Context(), "tcp", r.address())
			check(r.t, err)
			return conn
		}
		first, second := dial(), dial()
		if got := [3]time.Duration{lasts(second), lasts(first), lasts(dial())}; got != [3]time.Duration{0, streamPatience, streamPatience} {
			r.t.Errorf("one too many, the first and the next lasted %v", got)
		}
	})
}

func TestCloseReleasesEverySocket(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.mustAllocate(r.newHost(), "a")
		_, err := r.newHost().DialContext(r.t.Context(), "tcp", r.address())
		check(r.t, err)
		time.Sleep(time.Second)
		check(r.t, r.Server.Close())
		if open := r.machine.OpenSockets(); open != 0 || r.Stats().Allocations != 0 {
			r.t.Errorf("%d sockets and %d allocations are left", open, r.Stats().Allocations)
		}
	})
}

func TestSelfCheck(t *testing.T) {
	selfCheck := func(r *rig) string {
		warnings, err := r.SelfCheck(context.Background())
		check(r.t, err)
		if synctest.Wait(); r.Stats().Allocations != 0 {
			r.t.Error("the check kept its allocation")
		}
		return strings.Join(warnings, "\n")
	}
	simulate(t, Config{}, func(r *rig) {
		if warnings := selfCheck(r); warnings != "" || len(r.PublicAddrs()) != 2 {
			r.t.Errorf("at %v: %s", r.PublicAddrs(), warnings)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, simnet.HostConfig{NAT: simnet.PortRestricted})
		if err := r.start(Config{}); !errors.Is(err, ErrNoPublicAddr) || r.machine.OpenSockets() != 0 {
			t.Fatalf("behind a NAT: %v, with %d sockets left", err, r.machine.OpenSockets())
		}
		check(t, r.start(Config{PublicAddrs: []netip.Addr{r.machine.PublicAddr()}}))
		if warnings := selfCheck(r); !strings.Contains(warnings, "no answer from "+r.address()) {
			t.Errorf("with no port forwarded: %q", warnings)
		}
	})
}

func TestWrongConfigIsRefused(t *testing.T) {
	addr := netip.MustParseAddr
	for says, config := range map[string]Config{
		"not a range":   {PortMin: 2, PortMax: 1},
		"negative":      {Bandwidth: -1},
		"cannot reach":  {PublicAddrs: []netip.Addr{addr("0.0.0.0")}},
		"more than one": {PublicAddrs: []netip.Addr{addr("198.18.0.1"), addr("::ffff:198.18.0.2")}},
	} {
		if err := newRig(t, simnet.HostConfig{}).start(config); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("want %q, got %v", says, err)
		}
	}
}

// A username ends up in a holder, and must not choose the address that is charged.
func FuzzUsername(f *testing.F) {
	f.Add("1700000300:z6Mk")
	f.Add("+1:a 192.0.2.9/32 b:c")
	f.Fuzz(func(t *testing.T, username string) {
		peer, expires, ok := turnauth.ParseUsername(username)
		if !ok {
			return
		}
		if again, at, ok := turnauth.ParseUsername(turnauth.Username(peer, expires)); !ok || again != peer || !at.Equal(expires) {
			t.Errorf("%q until %v became %q until %v", peer, expires, again, at)
		}
		want := holder{peer, netip.MustParsePrefix("192.0.2.1/32")}
		if got, err := parseHolder(want.String()); err != nil || got != want {
			t.Errorf("%v became %v, %v", want, got, err)
		}
	})
}
