//go:build system

package nat

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/roomlink/roomlink/internal/netns"
	"github.com/roomlink/roomlink/system/cli/commands"
	"github.com/roomlink/roomlink/system/cli/script"
)

func TestMain(m *testing.M) { commands.Main(m.Run, "demo-peer", "signal-server") }

// router is a home router's ruleset. Dropping strangers' packets at input keeps
// them from claiming the port that a later packet from inside would get.
const router = `table ip router {
	chain input { type filter hook input priority filter; iifname "wan" drop; }
	chain forward { type filter hook forward priority filter; %s; iifname "wan" ct state new drop; }
	chain postrouting { type nat hook postrouting priority srcnat; oifname "wan" %s; }
}`

// cloud maps a public address onto one machine, and does not turn its packets around.
const cloud = `table ip cloud {
	chain prerouting { type nat hook prerouting priority dstnat; iifname "wan" dnat to 192.168.1.2; }
	chain postrouting { type nat hook postrouting priority srcnat; oifname "wan" masquerade; }
}`

var (
	cone      = fmt.Sprintf(router, "counter", "masquerade")
	symmetric = fmt.Sprintf(router, "counter", "masquerade fully-random")
	noUDP     = fmt.Sprintf(router, "ip protocol udp drop", "masquerade")
)

// behind returns a machine, and the outer port of a router that it is behind.
func behind(t *testing.T, rules, public string) (*netns.Namespace, netns.Port) {
	machine, gateway := netns.New(t), netns.New(t)
	netns.Connect(machine.Port("eth0", "192.168.1.2/24"), gateway.Port("lan", "192.168.1.1/24"))
	machine.IP("route add default via 192.168.1.1")
	gateway.Sysctl("net.ipv4.ip_forward", "1")
	gateway.Feed(rules, "nft", "-f", "-")
	return machine, gateway.Port("wan", public+"/24")
}

// documented returns the first group of pattern in the server's manual.
func documented(t *testing.T, pattern string) string {
	manual, err := os.ReadFile("../../docs/server.md")
	match := regexp.MustCompile(pattern).FindSubmatch(manual)
	if err != nil || match == nil {
		t.Fatalf("docs/server.md has no %s: %v", pattern, err)
	}
	return string(match[1])
}

func TestPlayersBehindNATs(t *testing.T) {
	coturnConfig := filepath.Join(t.TempDir(), "turnserver.conf")
	if err := os.WriteFile(coturnConfig, []byte(documented(t, "(?s)```ini\n(realm=.*?)```")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, relay := range []string{"builtin", "coturn"} {
		for _, c := range []struct{ name, host, joiner, path string }{
			{"cone", cone, cone, "direct"},
			{"symmetric", symmetric, symmetric, "relay"},
			{"udp-blocked", cone, noUDP, "relay"},
		} {
			t.Run(relay+"/"+c.name, func(t *testing.T) {
				host, hostPort := behind(t, c.host, "203.0.113.1")
				joiner, joinerPort := behind(t, c.joiner, "203.0.113.2")
				server, serverPort := behind(t, cloud, "203.0.113.10")
				if relay == "coturn" {
					server = netns.New(t)
					serverPort = server.Port("eth0", "203.0.113.10/24")
				}
				netns.New(t).Switch(hostPort, joinerPort, serverPort)
				script.Run(t, "testdata",
					"HOST="+host.Name(), "JOINER="+joiner.Name(), "SERVER="+server.Name(), "NAT="+c.name, "WANT_PATH="+c.path,
					"RELAY="+relay, "COTURN_CONFIG="+coturnConfig,
					"DOCUMENTED_SECRET="+documented(t, `TURN_SHARED_SECRET=(\S+)`), "DOCUMENTED_URLS="+documented(t, `TURN_URLS='(.+?)'`),
					"ROOMLINK_SERVER=ws://203.0.113.10:8080", "ROOMLINK_ALLOW_PLAINTEXT=true")
			})
		}
	}
}
