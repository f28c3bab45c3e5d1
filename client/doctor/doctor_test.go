//go:build !js

package doctor_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/doctor"
	"github.com/roomlink/roomlink/client/gossip"
	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/client/turn"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/roomtest"
	"github.com/roomlink/roomlink/server"
	"github.com/roomlink/roomlink/server/relay"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inWorld(t *testing.T, config roomtest.Config, test func(*testing.T, *roomtest.World)) {
	t.Helper()
	config.RTT = 50 * time.Millisecond
	synctest.Test(t, func(t *testing.T) { test(t, roomtest.New(t, config)) })
}

// examine runs the doctor, and expects the checks that are not OK to be those in want.
func examine(t *testing.T, machine *roomtest.Machine, config client.Config, want string) doctor.Report {
	t.Helper()
	config.Network.Stack, config.Network.AllowPublicPlaintext = machine.Network().Stack, true
	report, err := doctor.Run(t.Context(), config, 0)
	must(t, err)
	var got []string
	for _, check := range report.Checks {
		if check.Status != doctor.OK {
			got = append(got, fmt.Sprint(check.Name, "=", check.Status))
		}
		if (check.Status == doctor.Failed || check.Status == doctor.Warning) == (check.Advice == "") || check.Detail == "" {
			t.Errorf("%+v lacks its detail, or has the wrong advice", check)
		}
	}
	if strings.Join(got, " ") != want || report.Failures() != strings.Count(want, "failed") {
		t.Errorf("got %v, want %s\n%+v", got, want, report.Checks)
	}
	if open := machine.OpenSockets(); open > 0 {
		t.Errorf("%d sockets are left", open)
	}
	return report
}

func find(report doctor.Report, name doctor.Name) doctor.Check {
	return report.Checks[slices.IndexFunc(report.Checks, func(c doctor.Check) bool { return c.Name == name })]
}

func TestTellsTheNATWithOneServer(t *testing.T) {
	for machine, want := range map[roomtest.MachineConfig]doctor.NAT{
		{}:                                    doctor.NoNAT,
		{NAT: roomtest.FullCone}:              doctor.Cone,
		{NAT: roomtest.PortRestricted}:        doctor.Cone,
		{NAT: roomtest.Symmetric}:             doctor.Symmetric,
		{NAT: roomtest.Symmetric, IPv6: true}: doctor.Symmetric,
		{NAT: roomtest.UDPBlocked}:            doctor.UDPBlocked,
		{NoIPv4: true}:                        doctor.NoNAT,
	} {
		inWorld(t, roomtest.Config{TURN: true}, func(t *testing.T, world *roomtest.World) {
			others := "tls=unknown"
			if want == doctor.UDPBlocked {
				others += " stun=failed relay-echo=failed relay-ports=unknown nat=warning"
			} else if machine.NoIPv4 {
				others += " relay-ports=unknown relay-ports=unknown"
			}
			report := examine(t, world.Machine(machine), client.Config{Servers: []string{world.Servers[0].URL}}, others)
			if report.NAT != want {
				t.Errorf("%+v: got %s, want %s", machine, report.NAT, want)
			}
			if echo := find(report, doctor.RelayEcho); echo.Status == doctor.OK && *echo.Millis != 100 {
				t.Errorf("an echo over four legs of 25 ms took %d ms", *echo.Millis)
			}
			if time.Sleep(time.Second); world.Servers[0].Allocations() > 0 {
				t.Error("an allocation is left")
			}
		})
	}
}

func TestSTUNAlone(t *testing.T) {
	inWorld(t, roomtest.Config{TURN: true, Servers: 2}, func(t *testing.T, world *roomtest.World) {
		machine := world.Machine(roomtest.MachineConfig{NAT: roomtest.Symmetric})
		servers := []ice.Server{{URL: "stun:signal1.test"}, {URL: "stun:signal2.test"}, {URL: "stun:signal2.test:9"}, {URL: "stun:nowhere.test"}}
		examine(t, machine, client.Config{ICE: client.ICEConfig{Servers: servers[:1]}}, "nat=unknown")
		examine(t, machine, client.Config{ICE: client.ICEConfig{Servers: servers}}, "stun=failed stun=failed nat=warning")
	})
}

func TestServerFaults(t *testing.T) {
	const untried = "clock=unknown registration=unknown token=unknown nat=unknown"
	inWorld(t, roomtest.Config{Servers: 2}, func(t *testing.T, world *roomtest.World) {
		machine := world.Machine(roomtest.MachineConfig{ClockSkew: -5 * time.Minute})
		report := examine(t, machine, client.Config{Servers: []string{world.Servers[0].URL}}, "tls=unknown clock=warning token=warning nat=unknown")
		if offset := *find(report, doctor.Clock).Millis; offset < -300_000 || offset > -299_000 {
			t.Errorf("a clock five minutes behind measured %d ms", offset)
		}
		world.Servers[1].SetOffline(true)
		for _, url := range []string{world.Servers[1].URL, "ws://signal1.test:81", "ws://nowhere.test"} {
			examine(t, machine, client.Config{Servers: []string{url}}, "reachable=failed tls=unknown "+untried)
		}
		examine(t, machine, client.Config{Servers: []string{"wss://signal1.test:80"}}, "tls=failed "+untried)

		web := serveTLS(t, world.Machine(roomtest.MachineConfig{Name: "example.com"}), http.RedirectHandler("/login", http.StatusFound))
		machine, config := world.Machine(roomtest.MachineConfig{}), client.Config{Servers: []string{"example.com"}}
		examine(t, machine, config, "tls=failed "+untried)
		config.Network.TLS = web.Client().Transport.(*http.Transport).TLSClientConfig
		examine(t, machine, config, "registration=failed token=failed nat=unknown")
	})
}

func serveTLS(t *testing.T, machine *roomtest.Machine, handler http.Handler) *httptest.Server {
	listener, err := machine.Listen(":443")
	must(t, err)
	web := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0)}}
	web.StartTLS()
	t.Cleanup(web.Close)
	return web
}

func TestRelayFaults(t *testing.T) {
	for want, spoil := range map[string]func(*relay.Config, netip.Addr){
		"":                                func(*relay.Config, netip.Addr) {},
		"relay-echo=failed nat=unknown":   func(c *relay.Config, _ netip.Addr) { c.Secret = "another" },
		"relay-ports=warning nat=unknown": func(c *relay.Config, other netip.Addr) { c.PublicAddrs = []netip.Addr{other} },
	} {
		inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
			machine := world.Machine(roomtest.MachineConfig{Name: "example.com"})
			stack := machine.Network().Stack.(*simnet.Host)
			packets, err := stack.ListenPacket(t.Context(), "udp", ":3478")
			must(t, err)
			settings := relay.Config{Secret: "shared", Packets: packets, Stack: stack}
			spoil(&settings, world.Machine(roomtest.MachineConfig{}).Addr())
			started, err := relay.Start(settings)
			must(t, err)
			defer started.Close()
			handler, err := server.New(server.Config{TURNSecret: "shared", TURNURLs: []string{"turn:example.com"}})
			must(t, err)
			defer handler.Close()
			config := client.Config{Servers: []string{"example.com"}}
			config.Network.TLS = serveTLS(t, machine, handler).Client().Transport.(*http.Transport).TLSClientConfig
			examine(t, world.Machine(roomtest.MachineConfig{NAT: roomtest.PortRestricted}), config, want)
		})
	}
}

func TestReportHoldsNoCredential(t *testing.T) {
	inWorld(t, roomtest.Config{TURN: true}, func(t *testing.T, world *roomtest.World) {
		machine := world.Machine(roomtest.MachineConfig{})
		signaling, err := session.ParseServer(world.Servers[0].URL)
		must(t, err)
		token, err := turn.Fetch(t.Context(), turn.Config{Server: signaling, Key: identity.Generate(), Network: machine.Network()})
		must(t, err)
		good, bad := token.Servers()[0], ice.Server{URL: "turn:signal1.test", Username: "me", Credential: "hunter2"}
		config := client.Config{Servers: []string{"ws://signal1.test:81/ws?key=hunter2"}, ICE: client.ICEConfig{Servers: []ice.Server{good, bad}}}
		text, err := json.Marshal(examine(t, machine, config, "reachable=failed tls=unknown clock=unknown registration=unknown token=unknown relay-echo=failed"))
		if must(t, err); strings.Contains(string(text), "hunter2") || strings.Contains(string(text), good.Credential) {
			t.Errorf("%s", text)
		}
	})
}

// lonelyNode is a gossip node that never hears from a peer.
type lonelyNode struct{ dialer.Gossip }

func (lonelyNode) Key() *identity.Key { return identity.Generate() }

func (lonelyNode) Rooms(ctx context.Context) ([]dialer.Announcement, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestGossipWithoutPeers(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		examine(t, world.Machine(roomtest.MachineConfig{}), client.Config{Gossip: lonelyNode{}}, "nat=unknown gossip=failed")
	})
}

func TestGossipWithAPeer(t *testing.T) {
	confined := network.Config{Loopback: true}
	bootstrap, err := gossip.New(gossip.Config{Carry: true, Listen: []string{"/ip4/127.0.0.1/tcp/0"}, Network: confined})
	must(t, err)
	defer bootstrap.Close()
	node, err := gossip.New(gossip.Config{Bootstrap: bootstrap.ListenAddrs(), Network: confined})
	must(t, err)
	defer node.Close()
	report, err := doctor.Run(t.Context(), client.Config{Gossip: node, Network: confined}, time.Minute)
	if must(t, err); find(report, doctor.Gossip).Status != doctor.OK {
		t.Errorf("%+v", report)
	}
}

func TestErrorsOfTheCaller(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		world.Servers[0].SetOffline(true)
		for want, servers := range map[error][]string{
			doctor.ErrNothingToCheck: nil, client.ErrInvalidServer: {"ftp://a.test"}, context.DeadlineExceeded: {world.Servers[0].URL},
		} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := doctor.Run(ctx, client.Config{Servers: servers, Network: world.Machine(roomtest.MachineConfig{}).Network()}, 0)
			if cancel(); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	})
}
