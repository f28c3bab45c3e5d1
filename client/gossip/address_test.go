package gossip

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peerstore"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

const somePeer = "/p2p/12D3KooWK99VoVxNE7XzyBwXEzW7xhK7Gpv85r9F3V3fyKSUKPH5"

// fakeStack answers DNS from tables, and records dials instead of making them.
type fakeStack struct {
	network.Stack
	mu     sync.Mutex
	dialed []string
}

func (*fakeStack) LookupNetIP(_ context.Context, _, name string) (found []netip.Addr, _ error) {
	for _, text := range map[string][]string{
		"metadata.test": {"169.254.169.254"},
		"mixed.test":    {"169.254.169.254", "203.0.113.7", "2001:db8::7"},
	}[name] {
		found = append(found, netip.MustParseAddr(text))
	}
	return found, nil
}

func (*fakeStack) LookupTXT(_ context.Context, name string) ([]string, error) {
	return map[string][]string{
		"_dnsaddr.list.test": {"unrelated", "dnsaddr=/dns4/mixed.test/tcp/1" + somePeer, "dnsaddr=/ip4/169.254.169.254/tcp/2" + somePeer},
		"_dnsaddr.loop.test": {"dnsaddr=/dnsaddr/loop.test"},
	}[name], nil
}

func (s *fakeStack) DialContext(_ context.Context, _, address string) (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dialed = append(s.dialed, address)
	return nil, errors.New("refused")
}

func (s *fakeStack) dials() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Compact(slices.Clone(s.dialed))
}

func TestNamesResolveToGuardedAddresses(t *testing.T) {
	guard := netguard.New(network.Config{Stack: &fakeStack{}})
	for given, want := range map[string]string{
		"/dns/mixed.test/udp/1/quic-v1":                          "/ip4/203.0.113.7/udp/1/quic-v1 /ip6/2001:db8::7/udp/1/quic-v1",
		"/dns6/mixed.test/tcp/1":                                 "/ip6/2001:db8::7/tcp/1",
		"/dns4/mixed.test/tcp/443/wss":                           "/ip4/203.0.113.7/tcp/443/tls/sni/mixed.test/ws",
		"/dns4/mixed.test/tcp/443/tls/ws":                        "/ip4/203.0.113.7/tcp/443/tls/sni/mixed.test/ws",
		"/dnsaddr/list.test":                                     "/ip4/203.0.113.7/tcp/1",
		"/dnsaddr/loop.test":                                     "",
		"/dns4/metadata.test/tcp/80":                             "",
		"/dns4/unknown.test/tcp/80":                              "",
		"/ip6/::ffff:169.254.169.254/tcp/1":                      "",
		"/ip4/169.254.169.254/tcp/1" + somePeer + "/p2p-circuit": "",
	} {
		peers, err := parsePeers([]string{given + somePeer})
		check(t, err)
		addrs, err := resolve(t.Context(), guard, peers[0])
		got := strings.ReplaceAll(strings.Join(withPeer(addrs, peers[0].ID), " "), somePeer, "")
		if got != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q (%v), want %q", given, got, err, want)
		}
	}
}

func TestOnlyGuardedAddressesAreDialed(t *testing.T) {
	for _, c := range []struct {
		addr     string
		confined bool
		dialed   []string
	}{
		{"/dns4/mixed.test/tcp/80", false, []string{"203.0.113.7:80"}},
		{"/dns4/mixed.test/tcp/80", true, nil},
		{"/dns4/metadata.test/tcp/80", false, nil},
		{"/ip4/169.254.169.254/tcp/80", false, nil},
	} {
		simulate(t, func(w world) {
			stack := &fakeStack{Stack: w.machine(simnet.Open).Stack}
			node := start(w, Config{Network: network.Config{Stack: stack, Loopback: c.confined}})
			peers, err := parsePeers([]string{c.addr + somePeer})
			check(w, err)
			// These stand for addresses that the peer once gave for itself.
			claimed := []ma.Multiaddr{ma.StringCast("/ip4/10.0.0.1/tcp/22"), ma.StringCast("/dns4/metadata.test/tcp/22")}
			node.host.Peerstore().AddAddrs(peers[0].ID, claimed, peerstore.PermanentAddrTTL)
			guest := join(w, node, wire.NewRoomID(), c.addr+somePeer)
			w.pass(5 * time.Second)
			if got := stack.dials(); !slices.Equal(got, c.dialed) {
				w.Errorf("%+v: dialed %v", c, got)
			}
			if err := guest.Err(); !errors.Is(err, ErrNoPeers) || errors.Is(err, network.ErrForbidden) != (c.dialed == nil) {
				w.Errorf("%+v: Err = %v", c, err)
			}
		})
	}
}

func TestAddressesAsPeoplePasteThem(t *testing.T) {
	const addr = "/ip4/127.0.0.1/tcp/4001"
	peers, err := parsePeers([]string{"  " + addr + somePeer + "\r\n", `"` + addr + somePeer + `"`, "‘" + addr + "\n  " + somePeer + "’"})
	if err != nil || len(peers) != 1 || !slices.Equal(withPeer(peers[0].Addrs, peers[0].ID), slices.Repeat([]string{addr + somePeer}, 3)) {
		t.Errorf("peers = %v, %v", peers, err)
	}
}

func TestABadConfigNamesItsCause(t *testing.T) {
	fake := network.Config{Stack: &fakeStack{}}
	for says, config := range map[string]Config{
		"must end in /p2p/":    {Bootstrap: []string{"/ip4/127.0.0.1/tcp/4001"}},
		"not like a URL":       {Bootstrap: []string{"wss://signal.test/ws?token=hunter2"}},
		"a host and a port":    {Bootstrap: []string{somePeer}},
		"70000":                {Relays: []string{"/ip4/127.0.0.1/tcp/70000" + somePeer}},
		"metadata":             {Bootstrap: []string{"/ip4/169.254.169.254/tcp/80" + somePeer}},
		"7 is not on loopback": {Relays: []string{"/ip4/203.0.113.7/tcp/80" + somePeer}, Network: loopback},
		"0 is not on loopback": {Listen: []string{"/ip4/0.0.0.0/tcp/0"}, Network: loopback},
		"only QUIC":            {Listen: []string{"/ip4/127.0.0.1/tcp/0"}},
		"/ip4 or /ip6":         {Listen: []string{"/dns4/localhost/tcp/0"}},
		"LAN discovery":        {LAN: true, Network: loopback},
		`like "/my-game"`:      {Root: "my game"},
	} {
		config.Network.Stack = fake.Stack
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("error = %v, want one that says %q", err, says)
		}
	}
}

// listing is a stack whose every /dnsaddr has one record.
type listing struct {
	*fakeStack
	record string
}

func (l listing) LookupTXT(context.Context, string) ([]string, error) { return []string{l.record}, nil }

// An invite's address, and the DNS record behind it, lead only to what the guard allows.
func FuzzParseAndResolve(f *testing.F) {
	f.Add(" /ip4/203.0.113.7/udp/1/quic-v1"+somePeer+"\r\n", "")
	f.Add("/dns/mixed.test/tcp/443/wss"+somePeer+"/p2p-circuit"+somePeer, "")
	f.Add("/dnsaddr/list.test"+somePeer, "dnsaddr=/dns6/mixed.test/tcp/443/tls/ws"+somePeer)
	f.Add("/dnsaddr/list.test"+somePeer, "dnsaddr=/ip6/::ffff:169.254.169.254/tcp/1")
	f.Add("/dnsaddr/list.test"+somePeer, "dnsaddr="+somePeer)
	f.Add("/ip4/\x1b[2J", "")
	f.Fuzz(func(t *testing.T, text, record string) {
		peers, err := parsePeers([]string{text})
		if err != nil {
			if !errors.Is(err, ErrInvalidAddress) || paste.Printable(err.Error()) != err.Error() {
				t.Fatalf("error %q", err)
			}
			return
		}
		// Invites carry this form, so it must lead to the same peer.
		shown := withPeer(peers[0].Addrs, peers[0].ID)
		if again, err := parsePeers(shown); len(shown[0]) <= maxAddrBytes && (err != nil || again[0].ID != peers[0].ID) {
			t.Fatalf("%q is shown as %q, which parses as %v, %v", text, shown, again, err)
		}
		guard := netguard.New(network.Config{Stack: listing{&fakeStack{}, record}})
		addrs, err := resolve(t.Context(), guard, peers[0])
		if (err == nil) != (len(addrs) > 0) {
			t.Fatalf("%q resolves to %v, %v", text, addrs, err)
		}
		for _, addr := range addrs {
			if ip, literal := ipOf(addr); !literal || !hasHostAndPort(addr) || guard.Check(ip, false) != nil {
				t.Fatalf("%q and %q lead to %v", text, record, addr)
			}
		}
	})
}
