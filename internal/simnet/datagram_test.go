package simnet_test

import (
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/roomlink/roomlink/internal/simnet"
)

func numbered(count int) []string {
	payloads := make([]string, count)
	for i := range payloads {
		payloads[i] = strconv.Itoa(i)
	}
	return payloads
}

func TestDatagramsTakeHalfTheRTTAndKeepTheirOrder(t *testing.T) {
	simulate(t, simnet.Config{RTT: rtt}, func(t *testing.T, n *simnet.Network) {
		hostA, hostB := openHosts(n)
		a, b, start := bindAny(t, hostA), bindAny(t, hostB), time.Now()
		if from, _ := a.reaches(b, b.addr()); from != a.addr() {
			t.Errorf("came from %v, want %v", from, a.addr())
		}
		wantElapsed(t, start, rtt/2)

		for i, payload := range numbered(100) {
			if i == 50 {
				n.SetConditions(simnet.Config{})
			}
			a.send(b.addr(), payload)
		}
		if got := b.drain(); !slices.Equal(got, numbered(100)) {
			t.Errorf("received %v", got)
		}
		start = time.Now()
		a.reaches(b, b.addr())
		wantElapsed(t, start, 0)
	})
}

// survivors sends numbered datagrams and returns those that arrive, in order.
func survivors(t *testing.T, config simnet.Config, count int, crossTraffic bool) (arrived []string) {
	simulate(t, config, func(t *testing.T, n *simnet.Network) {
		hostA, hostB := openHosts(n)
		a, b, other := bindAny(t, hostA), bindAny(t, hostB), bindAny(t, hostB)
		for _, payload := range numbered(count) {
			a.send(b.addr(), payload)
			if crossTraffic {
				a.send(other.addr(), payload)
			}
		}
		arrived = b.drain()
	})
	return arrived
}

func TestSeedFixesLossAndJitterPerFlow(t *testing.T) {
	config := simnet.Config{Seed: 1, RTT: rtt, Jitter: 10 * time.Millisecond, Loss: 0.2}
	first := survivors(t, config, 200, false)
	if again := survivors(t, config, 200, true); !slices.Equal(first, again) {
		t.Errorf("one seed gave\n%v and\n%v", first, again)
	}
	config.Seed++
	if slices.Equal(first, survivors(t, config, 200, false)) {
		t.Error("another seed gave the same run")
	}
}

func TestLossRateAndBurstLength(t *testing.T) {
	const count, loss = 8000, 0.2
	for burst, wantRun := range map[int]float64{0: 1 / (1 - loss), 1: 1, 5: 5} {
		arrived := survivors(t, simnet.Config{Seed: 7, Loss: loss, LossBurst: burst}, count, false)
		runs, next := 0, 0
		for _, payload := range arrived {
			i, _ := strconv.Atoi(payload)
			if i != next {
				runs++
			}
			next = i + 1
		}
		lost := float64(count - len(arrived))
		if rate, run := lost/count, lost/float64(runs); math.Abs(rate-loss) > 0.03 || math.Abs(run/wantRun-1) > 0.15 {
			t.Errorf("LossBurst %d: lost %.3f in runs of %.2f, want %.3f in runs of %.2f", burst, rate, run, loss, wantRun)
		}
	}
}

func TestJitterStaysWithinItsBound(t *testing.T) {
	const jitter = 10 * time.Millisecond
	simulate(t, simnet.Config{RTT: rtt, Jitter: jitter}, func(t *testing.T, n *simnet.Network) {
		hostA, hostB := openHosts(n)
		a, b := bindAny(t, hostA), bindAny(t, hostB)
		var extra []time.Duration
		for range 200 {
			start := time.Now()
			a.reaches(b, b.addr())
			extra = append(extra, time.Since(start)-rtt/2)
		}
		if low, high := slices.Min(extra), slices.Max(extra); low < 0 || high > jitter || high-low < jitter*9/10 {
			t.Errorf("trips took %v to %v longer, want the range 0 to %v", low, high, jitter)
		}
	})
}

func TestBandwidthLimitsEachDirectionAndDropsTheTail(t *testing.T) {
	// With its header, a datagram takes 1 ms on a link.
	payload := strings.Repeat("x", 1000-28)
	for _, senders := range []int{1, 4} {
		simulate(t, simnet.Config{RTT: rtt, Bandwidth: 8_000_000}, func(t *testing.T, n *simnet.Network) {
			receiver := bindAny(t, n.AddHost(simnet.HostConfig{}))
			for range senders {
				sender := bindAny(t, n.AddHost(simnet.HostConfig{}))
				for range 1000 {
					sender.send(receiver.addr(), payload)
				}
			}
			start, got := time.Now(), len(receiver.drain())
			// An uplink takes 101 at once. While they cross, the downlink passes 100 and queues 101.
			if want := min(senders*101, 201); got != want {
				t.Errorf("%d senders: %d arrived, want %d", senders, got, want)
			}
			wantElapsed(t, start, rtt/2+time.Duration(got+1)*time.Millisecond+time.Second)
		})
	}
}

func TestUnreadDatagramsAreBounded(t *testing.T) {
	got := survivors(t, simnet.Config{}, 20_000, false)
	if len(got) < 1000 || len(got) > 10_000 || !slices.Equal(got, numbered(len(got))) {
		t.Errorf("%d datagrams were queued, want the first few thousand", len(got))
	}
}

func TestPartitionAndOfflineDropDatagrams(t *testing.T) {
	simulate(t, simnet.Config{RTT: rtt}, func(t *testing.T, n *simnet.Network) {
		hostA, hostB := openHosts(n)
		a, b, c := bindAny(t, hostA), bindAny(t, hostB), bindAny(t, n.AddHost(simnet.HostConfig{}))
		want := func(when string, toB, toC bool) {
			t.Helper()
			_, gotB := a.reaches(b, b.addr())
			_, gotC := a.reaches(c, c.addr())
			if gotB != toB || gotC != toC {
				t.Errorf("%s: reached b %v and c %v, want %v and %v", when, gotB, gotC, toB, toC)
			}
		}
		healFirst, healSecond := n.Partition(hostA, hostB), n.Partition(hostB, hostA)
		want("partitioned", false, true)
		healFirst()
		healFirst()
		want("half healed", false, true)
		healSecond()
		want("healed", true, true)
		hostA.SetOffline(true)
		want("offline", false, false)
		hostA.SetOffline(false)
		want("online", true, true)
	})
}

func TestPacketSocketErrors(t *testing.T) {
	simulate(t, simnet.Config{}, func(t *testing.T, n *simnet.Network) {
		host, other := openHosts(n)
		s := bind(t, host, "udp4", ":7")
		for address, want := range map[string]error{
			":7":                         syscall.EADDRINUSE,
			"127.0.0.1:7":                syscall.EADDRINUSE,
			other.Addr().String() + ":8": syscall.EADDRNOTAVAIL,
		} {
			_, err := host.ListenPacket(t.Context(), "udp", address)
			wantError(t, err, want)
		}
		_, err := bind(t, host, "udp6", ":7").WriteToUDPAddrPort(nil, netip.MustParseAddrPort("[2001:db8::99]:1"))
		wantError(t, err, syscall.ENETUNREACH)
		_, err = s.WriteToUDPAddrPort(make([]byte, 65508), s.addr())
		wantError(t, err, syscall.EMSGSIZE)

		start := time.Now()
		time.AfterFunc(time.Second, func() { _ = s.SetDeadline(time.Now().Add(time.Second)) })
		_, _, err = s.ReadFrom(nil)
		wantError(t, err, os.ErrDeadlineExceeded)
		wantElapsed(t, start, 2*time.Second)
		_, err = s.WriteTo(nil, s.LocalAddr())
		wantError(t, err, os.ErrDeadlineExceeded)

		check(t, s.SetDeadline(time.Time{}))
		time.AfterFunc(time.Second, func() { _ = s.Close() })
		_, _, err = s.ReadFrom(nil)
		wantError(t, err, net.ErrClosed)
		bind(t, host, "udp4", ":7")
	})
}

// BenchmarkDatagram measures the cost of a packet in real time, with a thousand under way.
func BenchmarkDatagram(b *testing.B) {
	n := simnet.New(simnet.Config{RTT: 200 * time.Microsecond})
	defer n.Close()
	hostA, hostB := openHosts(n)
	from, to := bindAny(b, hostA), bindAny(b, hostB)
	payload, dst := make([]byte, 1200), to.addr()
	for range 1000 {
		from.send(dst, string(payload))
	}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := from.WriteToUDPAddrPort(payload, dst); err != nil {
			b.Fatal(err)
		}
		if _, _, err := to.ReadFromUDPAddrPort(payload); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkRoundTrip shows how close real time comes to an RTT of 50 ms.
func BenchmarkRoundTrip(b *testing.B) {
	n := simnet.New(simnet.Config{RTT: rtt})
	defer n.Close()
	hostA, hostB := openHosts(n)
	near, far := bindAny(b, hostA), bindAny(b, hostB)
	for b.Loop() {
		near.reaches(far, far.addr())
		far.reaches(near, near.addr())
	}
}
