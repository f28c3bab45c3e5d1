package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/client/turn"
	"github.com/roomlink/roomlink/cmd/signal-server/internal/tokendir"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/server"
)

// running is a server in this process, on free loopback ports.
type running struct {
	ready
	signal context.CancelFunc
	// wait returns the log, once the server has exited.
	wait func() string
}

func launch(t *testing.T, env variables, args ...string) *running {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	stdout, printed := io.Pipe()
	var (
		log     bytes.Buffer
		serving sync.WaitGroup
	)
	serving.Go(func() {
		defer printed.Close()
		if run(ctx, append(args, "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0", "--json"), env.get, printed, &log) != exitDone {
			t.Errorf("the server failed:\n%s", &log)
		}
	})
	r := &running{signal: cancel, wait: func() string { serving.Wait(); return log.String() }}
	t.Cleanup(serving.Wait)
	line, err := bufio.NewReader(stdout).ReadBytes('\n')
	check(t, err)
	check(t, json.Unmarshal(line, &r.ready))
	return r
}

func cli(t *testing.T, env variables, want int, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	if status := run(t.Context(), args, env.get, &out, &out); status != want {
		t.Errorf("%q: status %d, output %q", args, status, &out)
	}
	return out.String()
}

func get(t *testing.T, url string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.Replace(url, "ws", "http", strings.Count(url, "ws://")), nil)
	check(t, err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(body)
}

// patiently polls, and gives up only for a test that fails.
func patiently(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func wantClosed(ctx context.Context, t *testing.T, ws *websocket.Conn, says string) {
	t.Helper()
	if _, _, err := ws.Read(ctx); err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("the socket ended with %v, want %s", err, says)
	}
}

func newPlayer(t *testing.T, config client.Config) *client.Client {
	t.Helper()
	config.Network.Loopback = true
	player, err := client.New(config)
	check(t, err)
	t.Cleanup(func() { _ = player.Close() })
	return player
}

func TestTheOwnerOfAnOpenServer(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	env := variables{"STATE_DIR": t.TempDir()}
	s := launch(t, env)
	first := register(ctx, t, s.URL)
	var room server.RoomInfo
	check(t, json.Unmarshal([]byte(cli(t, env, exitDone, "room", "list", s.Admin, "--json")), &room))
	second := register(ctx, t, s.URL)
	env["ADMIN_LISTEN"] = strings.TrimPrefix(s.Admin, "http://")
	if list := cli(t, env, exitDone, "room", "list"); strings.Count(list, "127.0.0.1\n") != 2 || !strings.Contains(list, string(room.Scope)) {
		t.Errorf("rooms:\n%s", list)
	}
	stranger := variables{"STATE_DIR": t.TempDir()}
	launch(t, stranger)
	cli(t, stranger, exitFailed, "room", "list", s.Admin)
	for _, url := range []string{s.Admin + roomsPath, launch(t, nil).Admin + roomsPath} {
		if status, body := get(t, url); status != http.StatusForbidden {
			t.Errorf("rooms without the owner token: %d %s", status, body)
		}
	}

	cli(t, env, exitDone, "room", "close", " '"+strings.ToUpper(strings.TrimPrefix(string(room.Scope), "room:"))+"'")
	wantClosed(ctx, t, first, "room-closed")
	if says := cli(t, env, exitDone, "ban", "add", "::ffff:127.0.0.1\r"); !strings.Contains(says, "no end") {
		t.Errorf("ban add says %q", says)
	}
	wantClosed(ctx, t, second, "banned")
	if list := cli(t, env, exitDone, "ban", "list"); !strings.Contains(list, "127.0.0.1/32") || !strings.Contains(list, string(room.Scope)) {
		t.Errorf("bans:\n%s", list)
	}

	s = launch(t, env)
	if status, _ := get(t, s.URL); status != http.StatusForbidden {
		t.Errorf("a new process answers a banned address with %d", status)
	}
	cli(t, env, exitDone, "ban", "add", "127.0.0.1", "--ttl", "1ms")
	patiently(t, "the ban's end", func() bool { status, _ := get(t, s.URL); return status != http.StatusForbidden })
	cli(t, env, exitDone, "ban", "remove", string(room.Scope))
	cli(t, env, exitFailed, "ban", "remove", string(room.Scope))
	for _, wrong := range [][]string{{"ban", "add", "example.com"}, {"ban", "add", "::1", "--ttl=-1s"}, {"ban", "remove", ""}, {"room", "close", "3f"}, {"room", "list", "9090"}} {
		cli(t, env, exitUsage, wrong...)
	}
	cli(t, nil, exitUsage, "ban", "list")
}

func TestADamagedBanFileLiftsNoBan(t *testing.T) {
	path := t.TempDir()
	dir, _, err := tokendir.Create(t.Context(), path)
	check(t, err)
	handler, err := server.New(server.Config{})
	check(t, err)
	defer handler.Close()
	bans := banFollower{process: &process{dir: dir, handler: handler, settings: settings{server: server.Config{Logger: slog.New(slog.DiscardHandler)}}}}
	cli(t, nil, exitDone, "ban", "add", "192.0.2.0/24", "--state", path)
	bans.update()
	for _, text := range []string{"", `{"version":1}`, `{"version":1,"bans":[{}]}`, `{"version":1,"bans":[{"room":"3f"}]}`} {
		check(t, os.WriteFile(filepath.Join(path, tokendir.BansFile), []byte(text), 0o600))
		if bans.update(); !handler.Banned(netip.MustParseAddr("192.0.2.1")) {
			t.Errorf("%q lifted the ban", text)
		}
		cli(t, nil, exitFailed, "ban", "add", "192.0.2.1", "--state", path)
		if says := cli(t, nil, exitFailed, "--listen=127.0.0.1:0", "--state", path); !strings.Contains(says, "bans.json is unusable") {
			t.Errorf("%q: %s", text, says)
		}
	}
}

func TestMetricsAndLogsHoldNoSecret(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	dir := t.TempDir()
	env := variables{"PRIVATE_DIR": dir, "TURN_SHARED_SECRET": "hunter2"}
	s := launch(t, env, "-v", "--log-format=JSON", "--managed", "--turn-listen=127.0.0.1:0", "--drain=1h")
	token, relayOnly := tokenCLI(t, dir, exitDone, "issue"), client.ICEConfig{RelayOnly: true}
	host := newPlayer(t, client.Config{Servers: []string{s.URL + "?token=" + token}, ICE: relayOnly})
	guest := newPlayer(t, client.Config{Servers: []string{s.URL}, ICE: relayOnly})
	room, err := host.Host(ctx, client.RoomConfig{})
	check(t, err)
	code, err := room.MintCode(client.CodeConfig{Short: true})
	check(t, err)
	_, err = guest.Join(ctx, code.Short)
	check(t, err)

	signaling, err := session.ParseServer(s.URL)
	check(t, err)
	credentials, err := turn.Fetch(ctx, turn.Config{Server: signaling, Key: identity.Generate(), Send: func(request *http.Request) (*http.Response, error) {
		request.Header.Set("Authorization", "Bearer "+token)
		return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	}})
	check(t, err)
	for _, path := range []string{"?token=rlt_wrong", "?token=" + token + "&room=" + token, "/" + token, "?token=" + token + ";%"} {
		get(t, s.URL+path)
	}
	list := cli(t, env, exitDone, "room", "list", s.Admin, "--json")
	_, metrics := get(t, s.Admin+"/metrics")
	for _, want := range []string{"sockets 2\n", "rooms 1\n", "turn_allocations ", `responses_total{status="401"} `, "signals_total ", "turn_bytes_total "} {
		if want = "\nroomlink_" + want; !strings.Contains(metrics, want) || strings.Contains(metrics, want+"0\n") {
			t.Errorf("want %q above zero in:\n%s", want, metrics)
		}
	}
	public := strings.TrimSuffix(s.URL, "/ws")
	for path, want := range map[string]int{healthPath: http.StatusOK, "/metrics": http.StatusNotFound, roomsPath: http.StatusNotFound} {
		if status, _ := get(t, public+path); status != want {
			t.Errorf("%s on the players' port: %d", path, status)
		}
	}

	// The relayed game holds the drain open, and the admin address tells of it.
	cli(t, nil, exitDone, "health", "--admin-listen", s.Admin)
	s.signal()
	if says := cli(t, nil, exitFailed, "health", "--admin-listen", s.Admin); !strings.Contains(says, "draining") {
		t.Errorf("health says %q", says)
	}
	check(t, guest.Close())
	check(t, host.Close())
	log := s.wait()

	hidden := []string{"hunter2", "rlt_", "rlo_", code.Short, strings.ReplaceAll(code.Short, "-", ""), code.Invite, room.Invite(), credentials.Servers()[0].Credential}
	cookieSecret, err := os.ReadFile(filepath.Join(dir, tokendir.CookieSecretFile))
	check(t, err)
	for _, secret := range append(hidden, strings.TrimSpace(string(cookieSecret))) {
		if all := log + metrics + list; strings.Contains(all, secret) {
			t.Errorf("%s is in:\n%s", secret, all)
		}
	}
	var messages []string
	for line := range strings.Lines(log) {
		var entry struct {
			Message string `json:"msg"`
		}
		check(t, json.Unmarshal([]byte(line), &entry))
		messages = append(messages, entry.Message)
	}
	if !slices.Contains(messages, "redemption") || !slices.Contains(messages, "request refused") {
		t.Errorf("the log has only %q", messages)
	}
}

func TestRenewingTheCertificateDropsNobody(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	file := filepath.Join(t.TempDir(), "both.pem")
	trusting := func(certificate *x509.Certificate) network.Config {
		roots := x509.NewCertPool()
		roots.AddCert(certificate)
		return network.Config{TLS: &tls.Config{RootCAs: roots}}
	}
	old := trusting(writeCertificate(t, file, time.Hour))
	s := launch(t, nil, "--tls-cert", file, "--tls-key", file, "--turn-listen=127.0.0.1:0", "--turn-tls-listen=127.0.0.1:0", "--turn-host=localhost", "--drain=0")
	// The host trusts only the first certificate, so it could not connect again.
	room, err := newPlayer(t, client.Config{Servers: []string{s.URL}, Network: old}).Host(ctx, client.RoomConfig{})
	check(t, err)
	guest := newPlayer(t, client.Config{Network: trusting(writeCertificate(t, file, time.Hour))})
	patiently(t, "a join under the new certificate", func() bool { _, err := guest.Join(ctx, room.Invite()); return err == nil })
	if s.signal(); !strings.HasPrefix(s.URL, "wss://localhost:") || !strings.Contains(s.wait(), "certificate renewed") {
		t.Errorf("at %s:\n%s", s.URL, s.wait())
	}
}

func TestOnlyTheProxysWordMovesAShard(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s, err := readSettings(flags{Listen: "127.0.0.1:0"}, variables{}.get, slog.New(slog.DiscardHandler))
	check(t, err)
	p := &process{settings: s, instance: "this"}
	service, err := startSignaling(ctx, p)
	check(t, err)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer cancel()
	serving.Go(func() { _ = service(ctx) })
	ws := register(ctx, t, p.line.URL)
	defer func() { _ = ws.CloseNow() }()

	for _, c := range []struct {
		instance      string
		routed, moves bool
	}{{"this", true, false}, {"other", true, true}, {"other", false, false}, {"", true, false}} {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set(instanceHeader, c.instance); c.routed {
				w.Header().Set(shardHeader, r.FormValue("shard"))
			}
		}))
		p.shardCheck = new(environment).shardCheck(proxy.URL)
		if moved, err := p.movedShards(ctx, proxy.Client().Transport); (len(moved) == 1) != c.moves || (err == nil) != (c.routed && c.instance != "") {
			t.Errorf("%+v: %v, %v", c, moved, err)
		}
		proxy.Close()
	}
}

func TestOperatingMistakesAreNamed(t *testing.T) {
	const acme = "--state dir --acme-directory https://127.0.0.1:1 --acme-host "
	for args, says := range map[string]string{
		"--max-connections 0":                      "--max-connections",
		"--max-per-address many":                   "--max-per-address",
		"--drain 30":                               "--drain",
		"--drain=-1s":                              "--drain",
		"--log-format xml":                         "--log-format",
		"--admin-listen 9090":                      "--admin-listen",
		"--shard-check 127.0.0.1:8079":             "--shard-check",
		"--shard-check http://me:hunter2@a.test":   "--shard-check",
		"--state one --private other":              "--state",
		"--state main.go":                          "want a directory",
		"--private main.go/dir":                    "want a directory",
		"--tls-cert absent":                        "--tls-cert and --tls-key need each other",
		"--tls-cert absent --tls-key absent":       "--tls-cert and --tls-key: open absent",
		"--acme-host a.test":                       "--state",
		"--state dir --acme-email a@a.test":        "--acme-host",
		acme + "a.test --tls-cert file":            "either",
		acme + "192.0.2.1":                         "--acme-host",
		acme + "localhost":                         "--acme-host",
		acme + "a.test --acme-email me":            "--acme-email",
		acme + "a.test --acme-directory http://ca": "--acme-directory",
		acme + "a.test --turn-listen 127.0.0.1:0 --turn-tls-listen 127.0.0.1:0 --turn-host b.test": "--turn-host",
	} {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		var out bytes.Buffer
		status := run(ctx, strings.Fields("--listen=127.0.0.1:0 "+args), variables{}.get, &out, &out)
		if status != exitUsage || !strings.Contains(out.String(), says) || strings.Contains(out.String(), "hunter2") {
			t.Errorf("%s: status %d, output %q", args, status, &out)
		}
	}
}

func TestTrustProxyTakesAddresses(t *testing.T) {
	s, err := readSettings(flags{}, variables{"TRUST_PROXY": `" 127.0.0.1, '10.0.0.0/8' [::1]"`}.get, nil)
	want := []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	if err != nil || s.server.TrustProxy || !slices.Equal(s.server.Proxies, want) {
		t.Errorf("got %v, %v", s.server.Proxies, err)
	}
}

func TestAnAdminAddressOnEveryInterfaceIsShownAndWarnedOf(t *testing.T) {
	handler, err := server.New(server.Config{})
	check(t, err)
	defer handler.Close()
	for address, exposed := range map[string]bool{":0": true, "127.0.0.1:0": false} {
		var log bytes.Buffer
		p := &process{handler: handler, settings: settings{adminListen: address, server: server.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}}}
		ctx, cancel := context.WithCancel(t.Context())
		service, err := startAdmin(ctx, p)
		cancel()
		check(t, err)
		check(t, service(ctx))
		if strings.Contains(p.line.Admin, "127.0.0.1") == exposed || strings.Contains(log.String(), "every interface") != exposed {
			t.Errorf("%s is shown as %s, with the log %q", address, p.line.Admin, &log)
		}
	}
}
