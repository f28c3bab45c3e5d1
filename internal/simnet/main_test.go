package simnet_test

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/internal/simnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const rtt = 50 * time.Millisecond

// simulate runs test on a network in virtual time.
func simulate(t *testing.T, config simnet.Config, test func(*testing.T, *simnet.Network)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		n := simnet.New(config)
		defer n.Close()
		test(t, n)
	})
}

func openHosts(n *simnet.Network) (a, b *simnet.Host) {
	return n.AddHost(simnet.HostConfig{}), n.AddHost(simnet.HostConfig{})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("error = %v, want %v", got, want)
	}
}

func wantElapsed(t *testing.T, start time.Time, want time.Duration) {
	t.Helper()
	if got := time.Since(start); got != want {
		t.Errorf("took %v, want %v", got, want)
	}
}

type udpConn interface {
	net.PacketConn
	ReadFromUDPAddrPort([]byte) (int, netip.AddrPort, error)
	WriteToUDPAddrPort([]byte, netip.AddrPort) (int, error)
}

type socket struct {
	udpConn
	t    testing.TB
	host *simnet.Host
}

func bind(t testing.TB, host *simnet.Host, network, address string) socket {
	t.Helper()
	conn, err := host.ListenPacket(t.Context(), network, address)
	check(t, err)
	return socket{conn.(udpConn), t, host}
}

func bindAny(t testing.TB, host *simnet.Host) socket { return bind(t, host, "udp4", ":0") }

// addr is the socket's port on its host's own address.
func (s socket) addr() netip.AddrPort {
	return netip.AddrPortFrom(s.host.Addr(), s.LocalAddr().(*net.UDPAddr).AddrPort().Port())
}

func (s socket) send(to netip.AddrPort, payload string) {
	s.t.Helper()
	_, err := s.WriteToUDPAddrPort([]byte(payload), to)
	check(s.t, err)
}

// receive gives up after a second.
func (s socket) receive() (payload string, from netip.AddrPort, ok bool) {
	s.t.Helper()
	check(s.t, s.SetReadDeadline(time.Now().Add(time.Second)))
	buffer := make([]byte, 1500)
	n, from, err := s.ReadFromUDPAddrPort(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return "", from, false
	}
	check(s.t, err)
	return string(buffer[:n]), from, true
}

func (s socket) drain() (payloads []string) {
	for {
		payload, _, ok := s.receive()
		if !ok {
			return payloads
		}
		payloads = append(payloads, payload)
	}
}

// reaches sends to an address, and reports whether other got it and from where.
func (s socket) reaches(other socket, at netip.AddrPort) (netip.AddrPort, bool) {
	s.t.Helper()
	s.send(at, "probe")
	_, from, ok := other.receive()
	return from, ok
}

// connect returns both ends of a stream.
func connect(t *testing.T, from, to *simnet.Host) (dialed, accepted net.Conn) {
	t.Helper()
	listener, err := to.Listen("tcp", netip.AddrPortFrom(to.Addr(), 0).String())
	check(t, err)
	dialed, err = from.DialContext(t.Context(), "tcp", listener.Addr().String())
	check(t, err)
	accepted, err = listener.Accept()
	check(t, err)
	check(t, listener.Close())
	return dialed, accepted
}

func write(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	_, err := conn.Write([]byte(text))
	check(t, err)
}

// read gives up after a minute.
func read(conn net.Conn) (string, error) {
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	buffer := make([]byte, 100)
	n, err := conn.Read(buffer)
	return string(buffer[:n]), err
}

func wantRead(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	if got, err := read(conn); got != want || err != nil {
		t.Errorf("read %q, %v, want %q", got, err, want)
	}
}

func wantReadError(t *testing.T, conn net.Conn, want error) {
	t.Helper()
	_, err := read(conn)
	wantError(t, err, want)
}
