package simnet_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/roomlink/roomlink/internal/simnet"
)

// This one runs in real time.
func TestStreamIsANetConn(t *testing.T) {
	for _, delay := range []time.Duration{0, 100 * time.Microsecond} {
		t.Run(delay.String(), func(t *testing.T) {
			nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
				n := simnet.New(simnet.Config{RTT: delay})
				a, b := openHosts(n)
				dialed, accepted := connect(t, a, b)
				return dialed, accepted, n.Close, nil
			})
		})
	}
}

func TestHandshakeTiming(t *testing.T) {
	simulate(t, simnet.Config{RTT: rtt}, func(t *testing.T, n *simnet.Network) {
		client, server := n.AddHost(simnet.HostConfig{}), n.AddHost(simnet.HostConfig{Name: "server"})
		listener, err := server.Listen("tcp", ":80")
		check(t, err)
		start := time.Now()
		dialed, err := client.DialContext(t.Context(), "tcp", "server:80")
		check(t, err)
		wantElapsed(t, start, rtt)
		write(t, dialed, "hello")
		accepted, err := listener.Accept()
		check(t, err)
		wantElapsed(t, start, rtt*3/2)
		wantRead(t, accepted, "hello")
		wantElapsed(t, start, rtt*3/2)
	})
}

func TestFailedDialsLeaveNothingOpen(t *testing.T) {
	simulate(t, simnet.Config{RTT: rtt}, func(t *testing.T, n *simnet.Network) {
		client := n.AddHost(simnet.HostConfig{})
		server := n.AddHost(simnet.HostConfig{Name: "server"})
		hidden := n.AddHost(simnet.HostConfig{Name: "hidden", NAT: simnet.FullCone})
		for _, host := range []*simnet.Host{server, hidden} {
			_, err := host.Listen("tcp", ":80")
			check(t, err)
		}
		for _, test := range []struct {
			address        string
			patience, took time.Duration
			want           error
		}{
			{"server:81", time.Hour, rtt, syscall.ECONNREFUSED},
			{"server:80", rtt / 4, rtt / 4, context.DeadlineExceeded},
			{"hidden:80", time.Second, time.Second, context.DeadlineExceeded},
			{"198.19.0.1:80", time.Hour, 2 * time.Minute, syscall.ETIMEDOUT},
		} {
			ctx, cancel := context.WithTimeout(t.Context(), test.patience)
			start := time.Now()
			_, err := client.DialContext(ctx, "tcp", test.address)
			cancel()
			wantError(t, err, test.want)
			wantElapsed(t, start, test.took)
		}
		if a, b := client.OpenSockets(), server.OpenSockets(); a != 0 || b != 1 {
			t.Errorf("the client has %d sockets and the server %d, want only the listener", a, b)
		}
	})
}

func TestStreamArrivesWholeAtTheLinkRate(t *testing.T) {
	config := simnet.Config{RTT: rtt, Jitter: 20 * time.Millisecond, Loss: 0.5, Bandwidth: 8_000_000}
	simulate(t, config, func(t *testing.T, n *simnet.Network) {
		a, b := openHosts(n)
		dialed, accepted := connect(t, a, b)
		sent, start := make([]byte, 2_000_000), time.Now()
		_, _ = rand.Read(sent)
		go func() {
			_, _ = dialed.Write(sent)
			_ = dialed.Close()
		}()
		got, err := io.ReadAll(accepted)
		check(t, err)
		if !bytes.Equal(got, sent) {
			t.Errorf("the %d bytes received are not the %d sent", len(got), len(sent))
		}
		if took := time.Since(start); took < 2*time.Second || took > 2200*time.Millisecond {
			t.Errorf("2 MB at 1 MB/s took %v", took)
		}
	})
}

func TestSlowReaderPushesBack(t *testing.T) {
	simulate(t, simnet.Config{RTT: rtt}, func(t *testing.T, n *simnet.Network) {
		a, b := openHosts(n)
		dialed, accepted := connect(t, a, b)
		for _, want := range []int{256 << 10, 1000} {
			check(t, dialed.SetWriteDeadline(time.Now().Add(time.Minute)))
			written, err := dialed.Write(make([]byte, 1<<20))
			wantError(t, err, os.ErrDeadlineExceeded)
			if written != want {
				t.Errorf("wrote %d bytes, want %d", written, want)
			}
			_, err = io.ReadFull(accepted, make([]byte, 1000))
			check(t, err)
		}
		check(t, dialed.SetWriteDeadline(time.Time{}))
		time.AfterFunc(time.Second, func() { _ = accepted.Close() })
		_, err := dialed.Write(make([]byte, 1<<20))
		wantError(t, err, syscall.ECONNRESET)
	})
}

func TestPartitionStallsStreamsAndDials(t *testing.T) {
	simulate(t, simnet.Config{RTT: rtt}, func(t *testing.T, n *simnet.Network) {
		a, b := openHosts(n)
		dialed, accepted := connect(t, a, b)
		write(t, dialed, "under way,")
		start := time.Now()
		time.AfterFunc(time.Second, n.Partition(a, b))
		write(t, dialed, "held")
		check(t, dialed.Close())
		if got, err := io.ReadAll(accepted); string(got) != "under way,held" {
			t.Errorf("read %q, %v", got, err)
		}
		wantElapsed(t, start, time.Second+rtt/2)

		start = time.Now()
		b.SetOffline(true)
		time.AfterFunc(time.Second, func() { b.SetOffline(false) })
		connect(t, a, b)
		wantElapsed(t, start, time.Second+rtt*3/2)
	})
}

func TestCutStreams(t *testing.T) {
	for silent, want := range map[bool]error{false: syscall.ECONNRESET, true: os.ErrDeadlineExceeded} {
		simulate(t, simnet.Config{RTT: rtt}, func(t *testing.T, n *simnet.Network) {
			a, b := openHosts(n)
			dialed, accepted := connect(t, a, b)
			a.CutStreams(silent)
			write(t, accepted, "unheard")
			wantReadError(t, dialed, want)
			check(t, dialed.Close())
			wantReadError(t, accepted, want)

			dialed, accepted = connect(t, a, b)
			write(t, dialed, "fresh")
			wantRead(t, accepted, "fresh")
		})
	}
}
