package bots

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/network"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// roundTrips has b echo a's packets, and returns how many came back and when the last did.
func roundTrips(a, b net.PacketConn, count int) (returned int, took time.Duration) {
	defer a.Close()
	defer b.Close()
	go func() {
		for buffer := make([]byte, 1); ; {
			_, from, err := b.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = b.WriteTo(buffer, from)
		}
	}()
	for range count {
		began := time.Now()
		must(a.WriteTo([]byte{1}, b.LocalAddr()))
		_ = a.SetReadDeadline(began.Add(time.Second))
		if _, _, err := a.ReadFrom(make([]byte, 1)); err == nil {
			returned, took = returned+1, time.Since(began)
		}
	}
	return returned, took
}

func TestImpairmentIsTheSameForBotsAndOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := simnet.New(simnet.Config{})
		defer world.Close()
		machine := world.AddHost(simnet.HostConfig{})
		impaired := newImpairedStack(machine, rtt, 0.5)
		for name, other := range map[string]network.Stack{"bot": impaired, "stranger": machine} {
			a, b := must(impaired.ListenPacket(t.Context(), "udp4", "127.0.0.1:0")), must(other.ListenPacket(t.Context(), "udp4", "127.0.0.1:0"))
			// A quarter survive both trips. The bounds are seven deviations away.
			if returned, took := roundTrips(a, b, 2000); took != rtt || returned < 360 || returned > 640 {
				t.Errorf("%s: %d of 2000 returned, after %v", name, returned, took)
			}
		}

		listener := must(machine.Listen("tcp", "127.0.0.1:0"))
		began := time.Now()
		conn := must(impaired.DialContext(t.Context(), "tcp", listener.Addr().String()))
		must(conn.Write([]byte("last words")))
		_ = conn.Close()
		if got := must(io.ReadAll(must(listener.Accept()))); string(got) != "last words" || time.Since(began) != 2*rtt {
			t.Errorf("the stream carried %q in %v", got, time.Since(began))
		}
	})
}
