package relay

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/pion/stun/v4"

	"github.com/roomlink/roomlink/internal/simnet"
)

func TestPolicy(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("10.0.0.7")}
	strict := policy{own: own, listening: 3478}
	widest := policy{own: own, listening: 3478, allowed: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}}
	for text, want := range map[string][2]bool{
		"198.51.100.1:3478": {true, true}, "[2001:db8::1]:9": {true, true},
		"10.1.2.3:9": {false, true}, "100.64.0.1:9": {false, true}, "[fd00::1]:9": {false, true}, "127.0.0.1:9": {false, true},
		"203.0.113.7:53": {false, true}, "203.0.113.7:3478": {}, "10.0.0.7:3478": {}, "127.0.0.2:3478": {},
		"169.254.169.254:80": {}, "100.100.100.200:80": {}, "168.63.129.16:53": {}, "[fd00:ec2::254]:80": {},
		"[64:ff9b::a00:1]:9": {}, "0.0.0.0:9": {}, "224.0.0.251:5353": {},
	} {
		peer := netip.MustParseAddrPort(text)
		if got := [2]bool{strict.allows(peer), widest.allows(peer)}; got != want {
			t.Errorf("%s: by default and with every range allowed: got %v, want %v", text, got, want)
		}
	}
}

func TestOnlyRelayPortsOfThisMachineAreOpen(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.mustAllocate(r.newHost(), "a"), r.mustAllocate(r.newHost(), "b")
		if passes(a, b) || !passes(b, a) || !passes(a, b) {
			r.t.Error("two relay ports should reach each other once both have asked")
		}
		if service, _ := r.socket(r.machine, "50000"); passes(a, service) || passes(service, a) {
			r.t.Error("another port of the relay's machine was reached")
		}
		_, private := r.socket(r.AddHost(simnet.HostConfig{NAT: simnet.FullCone}), "0")
		_, err := a.WriteTo([]byte("hello"), private)
		wantCode(r.t, err, stun.CodeForbidden)
		_, err = r.client(r.newHost(), tokenOf("c"), "secret").AllocateTCP()
		wantCode(r.t, err, stun.CodeInsufficientCapacity)
	})
	simulate(t, Config{AllowPeers: []netip.Prefix{netip.MustParsePrefix("198.18.0.0/24")}}, func(r *rig) {
		if service, _ := r.socket(r.machine, "50000"); !passes(r.mustAllocate(r.newHost(), "a"), service) {
			r.t.Error("an allowed address was not reached")
		}
	})
}

func TestPermissionsAreBounded(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.SetConditions(simnet.Config{})
		client := r.client(r.newHost(), tokenOf("a"), "secret")
		relayed, err := client.Allocate()
		check(r.t, err)
		defer relayed.Close()
		_, peer := r.socket(r.newHost(), "0")
		for range permissionBurst {
			check(r.t, client.CreatePermission(peer))
		}
		wantCode(r.t, client.CreatePermission(peer), stun.CodeForbidden)
		time.Sleep(time.Second)
		check(r.t, client.CreatePermission(peer))
	})
}

func TestBroadcastAddressesAreClosed(t *testing.T) {
	var own []netip.Addr
	var subnets []net.Addr
	for _, text := range []string{"203.0.113.70/26", "10.0.0.7/12", "198.51.100.0/31", "198.51.100.9/32", "2001:db8::7/16"} {
		ip, subnet, err := net.ParseCIDR(text)
		check(t, err)
		own, subnets = append(own, netip.MustParsePrefix(text).Addr()), append(subnets, &net.IPNet{IP: ip, Mask: subnet.Mask})
	}
	another := &net.IPNet{IP: net.IPv4(192, 0, 2, 1), Mask: net.CIDRMask(24, 32)} // Not on the relay's stack.
	p := policy{own: own, broadcasts: broadcastsOf(own, append(subnets, another)), allowed: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	for text, want := range map[string]bool{
		"203.0.113.127": false, "203.0.113.64": false, "10.15.255.255": false,
		"203.0.113.126": true, "203.0.113.255": true, "10.0.0.255": true, "198.51.100.1": true, "192.0.2.255": true,
	} {
		if got := p.allows(netip.AddrPortFrom(netip.MustParseAddr(text), 9)); got != want {
			t.Errorf("%s: allowed is %v", text, got)
		}
	}
}

// Loopback is the one subnet that a virtual machine shares with the system.
func TestARelayLearnsItsBroadcastAddresses(t *testing.T) {
	simulate(t, Config{AllowPeers: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}, func(r *rig) {
		if r.policy.allows(netip.MustParseAddrPort("127.255.255.255:9")) || !r.policy.allows(netip.MustParseAddrPort("127.0.0.2:9")) {
			r.t.Errorf("the broadcast addresses are %v", r.policy.broadcasts)
		}
	})
}
