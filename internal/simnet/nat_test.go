package simnet_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/roomlink/roomlink/internal/simnet"
)

func TestNATKinds(t *testing.T) {
	type behaviour struct{ out, translated, reply, otherPort, otherHost, ownAddress, samePort bool }
	for name, test := range map[string]struct {
		nat  simnet.NAT
		want behaviour
	}{
		"open":            {simnet.Open, behaviour{out: true, reply: true, otherPort: true, otherHost: true, ownAddress: true, samePort: true}},
		"full cone":       {simnet.FullCone, behaviour{out: true, translated: true, reply: true, otherPort: true, otherHost: true, samePort: true}},
		"port restricted": {simnet.PortRestricted, behaviour{out: true, translated: true, reply: true, samePort: true}},
		"symmetric":       {simnet.Symmetric, behaviour{out: true, translated: true, reply: true}},
		"UDP blocked":     {simnet.UDPBlocked, behaviour{}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, simnet.Config{RTT: rtt}, func(t *testing.T, n *simnet.Network) {
				host := n.AddHost(simnet.HostConfig{NAT: test.nat})
				serverHost, strangerHost := openHosts(n)
				inside, server := bindAny(t, host), bindAny(t, serverHost)
				sibling, stranger := bindAny(t, serverHost), bindAny(t, strangerHost)

				var got behaviour
				mapped, out := inside.reaches(server, server.addr())
				if got.out = out; out {
					got.translated = mapped != inside.addr() && mapped.Addr() == host.PublicAddr()
				} else {
					mapped = netip.AddrPortFrom(host.PublicAddr(), inside.addr().Port())
				}
				_, got.reply = server.reaches(inside, mapped)
				_, got.otherPort = sibling.reaches(inside, mapped)
				_, got.otherHost = stranger.reaches(inside, mapped)
				_, got.ownAddress = server.reaches(inside, inside.addr())
				second, _ := inside.reaches(stranger, stranger.addr())
				got.samePort = second == mapped
				if got != test.want {
					t.Errorf("got %+v, want %+v", got, test.want)
				}

				_, accepted := connect(t, host, serverHost)
				if from := netip.MustParseAddrPort(accepted.RemoteAddr().String()); from.Addr() != host.PublicAddr() {
					t.Errorf("a stream came from %v, want %v", from, host.PublicAddr())
				}
			})
		})
	}
}

func TestNATMappingExpiresWhenIdle(t *testing.T) {
	simulate(t, simnet.Config{}, func(t *testing.T, n *simnet.Network) {
		inside := bindAny(t, n.AddHost(simnet.HostConfig{NAT: simnet.PortRestricted}))
		server := bindAny(t, n.AddHost(simnet.HostConfig{}))
		mapped, _ := inside.reaches(server, server.addr())
		for _, idle := range []time.Duration{119 * time.Second, 119 * time.Second, 120 * time.Second} {
			time.Sleep(idle)
			if _, ok := server.reaches(inside, mapped); ok != (idle < 2*time.Minute) {
				t.Errorf("after %v idle, admitted = %v", idle, ok)
			}
		}
		fresh, _ := inside.reaches(server, server.addr())
		if _, ok := server.reaches(inside, fresh); !ok || fresh == mapped {
			t.Errorf("the next mapping is %v after %v, and admits = %v", fresh, mapped, ok)
		}
	})
}
