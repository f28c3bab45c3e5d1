package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/client/turn"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/server/relay"
)

func TestRelaysOverEachTransport(t *testing.T) {
	file, roots := filepath.Join(t.TempDir(), "both.pem"), x509.NewCertPool()
	roots.AddCert(writeCertificate(t, file, time.Hour))
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	lines, stdout := io.Pipe()
	status := make(chan int)
	go func() {
		defer stdout.Close()
		status <- run(ctx, []string{
			"--listen=127.0.0.1:0", "--json", "--turn-listen=127.0.0.1:0", "--turn-tls-listen=127.0.0.1:0",
			"--turn-host=localhost", "--drain=0", "--turn-cert", file, "--turn-key", file,
		}, variables{}.get, stdout, t.Output())
	}()
	text, err := bufio.NewReader(lines).ReadBytes('\n')
	check(t, err)
	var line ready
	check(t, json.Unmarshal(text, &line))

	confined := network.Config{Loopback: true, TLS: &tls.Config{RootCAs: roots}}
	signaling, err := session.ParseServer(line.URL)
	check(t, err)
	token, err := turn.Fetch(ctx, turn.Config{Server: signaling, Key: identity.Generate(), Network: confined})
	check(t, err)
	if len(token.Servers()) != 3 || len(line.TURN) != 3 {
		t.Fatalf("%v, and the ready line is %s", token, text)
	}
	tokenless := startTokenless(ctx, t)
	for _, via := range token.Servers() {
		var players [2]*client.Client
		for i := range players {
			players[i], err = client.New(client.Config{Servers: []string{tokenless}, Network: confined, ICE: client.ICEConfig{RelayOnly: true, Servers: []ice.Server{via}}})
			check(t, err)
			defer players[i].Close()
		}
		hosted, err := players[0].Host(ctx, client.RoomConfig{})
		check(t, err)
		joined, err := players[1].Join(ctx, hosted.Invite())
		if err != nil || joined.Peers()[0].Path != client.Relay {
			t.Fatalf("through %v: %v", via, err)
		}
	}
	if stop(); <-status != exitDone {
		t.Error("the server failed")
	}
}

// startTokenless starts a server that offers no TURN, and returns its URL.
func startTokenless(ctx context.Context, t *testing.T) string {
	t.Helper()
	s, err := readSettings(flags{Listen: "127.0.0.1:0"}, variables{}.get, slog.New(slog.DiscardHandler))
	check(t, err)
	p := &process{settings: s}
	service, err := startSignaling(ctx, p)
	check(t, err)
	stopped := make(chan error)
	go func() { stopped <- service(t.Context()) }()
	t.Cleanup(func() { check(t, <-stopped) })
	return p.line.URL
}

func TestTURNMistakesAreNamed(t *testing.T) {
	taken, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	_, port, _ := net.SplitHostPort(taken.LocalAddr().String())
	good, expired := filepath.Join(t.TempDir(), "good"), filepath.Join(t.TempDir(), "expired")
	writeCertificate(t, good, time.Hour)
	writeCertificate(t, expired, -time.Hour)
	const on = "--turn-listen 127.0.0.1:0 "
	secured := func(host, file string) string {
		return on + "--turn-tls-listen 127.0.0.1:0 --turn-host " + host + " --turn-cert " + file + " --turn-key " + file
	}
	for _, c := range []struct {
		args   string
		status int
		says   string
	}{
		{on, exitDone, "TURN at turn:127.0.0.1:"},
		{on, exitDone, "only nearby players"},
		{"--turn-ports 5000-6000", exitUsage, "need --turn-listen"},
		{"--turn-listen 3478", exitUsage, ":3478 for every interface"},
		{on + "--turn-ports 6000-5000", exitUsage, "--turn-ports"},
		{on + "--turn-public-ip example.com", exitUsage, "--turn-public-ip"},
		{on + "--turn-allow lan", exitUsage, "--turn-allow"},
		{on + "--turn-host wss://a.test", exitUsage, "--turn-host"},
		{on + "--turn-bandwidth 0", exitUsage, "--turn-bandwidth"},
		{on + "--turn-tls-listen 127.0.0.1:0", exitUsage, "need each other"},
		{secured("other.test", good), exitUsage, "not other.test"},
		{secured("localhost", expired), exitUsage, "expired"},
		{"--turn-listen " + taken.LocalAddr().String(), exitFailed, "choose another address with --turn-listen"},
		{on + "--turn-ports " + port + "-" + port, exitFailed, "self-check"},
	} {
		if status, output := runBriefly(t, nil, strings.Fields("--listen 127.0.0.1:0 "+c.args)...); status != c.status || !strings.Contains(output, c.says) {
			t.Errorf("%s: status %d, output %q", c.args, status, output)
		}
	}
}

func TestTURNSettingsAsPeopleTypeThem(t *testing.T) {
	env := new(environment)
	got := env.turn(turnFlags{
		Listen: ` ":3478" `, PublicIP: []string{" 203.0.113.7\r", "[2001:DB8::7]"}, Host: "'Turn.Example.COM.'",
		Ports: "50000 – 50100", Allow: []string{`"10.0.0.0/8"`, "192.168.1.5"}, PerPeer: " 2", PerAddress: "'3'", Bandwidth: "8",
	}, nil, nil)
	want := turnSettings{listen: ":3478", host: "turn.example.com", relay: relay.Config{
		PublicAddrs: []netip.Addr{netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("2001:db8::7")},
		AllowPeers:  []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("192.168.1.5/32")},
		PortMin:     50000, PortMax: 50100, PerPeer: 2, PerAddress: 3, Bandwidth: 1_000_000,
	}}
	if env.err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, env.err)
	}
}
