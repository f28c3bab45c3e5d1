package simnet_test

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/internal/simnet"
)

func TestAddressesAndNames(t *testing.T) {
	for want, config := range map[string]simnet.HostConfig{
		"198.18.0.1 198.18.0.1 [{eth0 [198.18.0.1]}] [198.18.0.1]":                     {},
		"10.0.0.1 198.18.0.1 [{eth0 [10.0.0.1 2001:db8::1]}] [198.18.0.1 2001:db8::1]": {NAT: simnet.Symmetric, IPv6: true},
		"2001:db8::1 2001:db8::1 [{eth0 [2001:db8::1]}] [2001:db8::1]":                 {NoIPv4: true},
		"127.0.0.1 invalid IP [] []":                                                   {LoopbackOnly: true},
	} {
		simulate(t, simnet.Config{}, func(t *testing.T, n *simnet.Network) {
			config.Name, config.ClockSkew = "box.test", time.Hour
			host := n.AddHost(config)
			interfaces, err := host.Interfaces()
			check(t, err)
			resolved, err := host.LookupNetIP(t.Context(), "ip", "Box.Test.")
			if got := fmt.Sprint(host.Addr(), host.PublicAddr(), interfaces[1:], resolved); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			if (err != nil) != config.LoopbackOnly {
				t.Errorf("lookup error = %v", err)
			}
			if skew := time.Until(host.Now()); skew != time.Hour {
				t.Errorf("the clock is %v ahead", skew)
			}
		})
	}
}

func TestLoopbackIsInstantAndPerHost(t *testing.T) {
	simulate(t, simnet.Config{RTT: rtt, Loss: 1}, func(t *testing.T, n *simnet.Network) {
		host, other := n.AddHost(simnet.HostConfig{LoopbackOnly: true}), n.AddHost(simnet.HostConfig{})
		server, start := bind(t, host, "udp", "localhost:7"), time.Now()
		if _, ok := bindAny(t, host).reaches(server, server.addr()); !ok {
			t.Error("loopback lost a datagram")
		}
		dialed, accepted := connect(t, host, host)
		write(t, dialed, "hello")
		wantRead(t, accepted, "hello")
		wantElapsed(t, start, 0)

		if _, ok := bindAny(t, other).reaches(server, server.addr()); ok {
			t.Error("one host reached another's loopback")
		}
		_, err := host.DialContext(t.Context(), "tcp", other.Addr().String()+":80")
		wantError(t, err, syscall.ENETUNREACH)
	})
}

func TestDualStackSocketHearsBothVersions(t *testing.T) {
	simulate(t, simnet.Config{RTT: rtt}, func(t *testing.T, n *simnet.Network) {
		host := n.AddHost(simnet.HostConfig{Name: "server", IPv6: true})
		server := bind(t, host, "udp", "0.0.0.0:7")
		addrs, err := host.LookupNetIP(t.Context(), "ip", "server")
		check(t, err)
		for i, config := range []simnet.HostConfig{{}, {NoIPv4: true, NAT: simnet.Symmetric}} {
			client := bind(t, n.AddHost(config), "udp", ":0")
			from, _ := client.reaches(server, netip.AddrPortFrom(addrs[i], 7))
			if want := netip.AddrFrom16(client.host.Addr().As16()); from.Addr() != want {
				t.Errorf("came from %v, want %v", from, want)
			}
			if _, ok := server.reaches(client, from); !ok {
				t.Errorf("no reply reached %v", from)
			}
		}
	})
}

func TestChangeAddress(t *testing.T) {
	for _, nat := range []simnet.NAT{simnet.Open, simnet.FullCone} {
		simulate(t, simnet.Config{RTT: rtt}, func(t *testing.T, n *simnet.Network) {
			host, serverHost := n.AddHost(simnet.HostConfig{NAT: nat}), n.AddHost(simnet.HostConfig{})
			server, wildcard := bindAny(t, serverHost), bindAny(t, host)
			specific := bind(t, host, "udp", host.Addr().String()+":0")
			dialed, accepted := connect(t, host, serverHost)
			before, _ := wildcard.reaches(server, server.addr())

			host.ChangeAddress()
			after, _ := wildcard.reaches(server, server.addr())
			if after.Addr() != host.PublicAddr() || after.Addr() == before.Addr() {
				t.Errorf("moved from %v to %v, want %v", before, after, host.PublicAddr())
			}
			_, atOld := server.reaches(wildcard, before)
			_, atNew := server.reaches(wildcard, after)
			_, fromOld := specific.reaches(server, server.addr())
			if atOld || !atNew || fromOld {
				t.Errorf("reached at the old address %v, at the new %v; sent from the old %v", atOld, atNew, fromOld)
			}
			write(t, dialed, "out")
			write(t, accepted, "in")
			wantReadError(t, dialed, os.ErrDeadlineExceeded)
			wantReadError(t, accepted, os.ErrDeadlineExceeded)
		})
	}
}

func TestCloseEndsEveryWait(t *testing.T) {
	simulate(t, simnet.Config{RTT: rtt}, func(t *testing.T, n *simnet.Network) {
		host, other := openHosts(n)
		packets := bindAny(t, host)
		dialed, _ := connect(t, host, other)
		listener, err := host.Listen("tcp", ":80")
		check(t, err)
		var waits sync.WaitGroup
		for _, wait := range []func() error{
			func() error { _, _, err := packets.ReadFrom(nil); return err },
			func() error { _, err := dialed.Read(make([]byte, 1)); return err },
			func() error { _, err := dialed.Write(make([]byte, 1<<20)); return err },
			func() error { _, err := listener.Accept(); return err },
			func() error { _, err := host.DialContext(t.Context(), "tcp", "198.19.0.1:80"); return err },
		} {
			waits.Go(func() { wantError(t, wait(), net.ErrClosed) })
		}
		synctest.Wait()
		if open := host.OpenSockets(); open != 4 {
			t.Errorf("%d sockets are open, want 4", open)
		}
		n.Close()
		waits.Wait()
		if open := host.OpenSockets() + other.OpenSockets(); open != 0 {
			t.Errorf("%d sockets are open after Close", open)
		}
		_, err = host.Listen("tcp", ":80")
		wantError(t, err, net.ErrClosed)
	})
}
