package network_test

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/network"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var loopback = netip.MustParseAddr("127.0.0.1")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSystemListsLoopback(t *testing.T) {
	interfaces, err := network.System().Interfaces()
	check(t, err)
	if !slices.ContainsFunc(interfaces, func(i network.Interface) bool { return i.Name != "" && slices.Contains(i.Addrs, loopback) }) {
		t.Errorf("%v is not among %v", loopback, interfaces)
	}
}

func TestSystemResolvesALiteral(t *testing.T) {
	addrs, err := network.System().LookupNetIP(t.Context(), "ip", loopback.String())
	if err != nil || len(addrs) != 1 || addrs[0].Unmap() != loopback {
		t.Errorf("got %v, %v, want %v", addrs, err, loopback)
	}
}

func TestSystemCarriesDatagrams(t *testing.T) {
	conn, err := network.System().ListenPacket(t.Context(), "udp4", "127.0.0.1:0")
	check(t, err)
	defer func() { check(t, conn.Close()) }()
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = conn.WriteTo([]byte("hello"), conn.LocalAddr())
	check(t, err)
	buffer := make([]byte, 16)
	if n, _, err := conn.ReadFrom(buffer); string(buffer[:n]) != "hello" {
		t.Errorf("read %q, %v", buffer[:n], err)
	}
}

func TestSystemCarriesStreams(t *testing.T) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback.AsSlice()})
	check(t, err)
	defer func() { check(t, listener.Close()) }()
	check(t, listener.SetDeadline(time.Now().Add(time.Minute)))
	dialed, err := network.System().DialContext(t.Context(), "tcp", listener.Addr().String())
	check(t, err)
	_, err = io.WriteString(dialed, "hello")
	check(t, err)
	check(t, dialed.Close())
	accepted, err := listener.Accept()
	check(t, err)
	defer func() { check(t, accepted.Close()) }()
	if got, err := io.ReadAll(accepted); string(got) != "hello" {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestSystemReadsTheProcessClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if got := network.System().Now(); !got.Equal(time.Now()) {
			t.Errorf("Now() = %v, want %v", got, time.Now())
		}
	})
}
