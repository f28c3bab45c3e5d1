package main

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/client/turn"
	"github.com/roomlink/roomlink/cmd/signal-server/internal/statedir"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/server"
)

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
	cookieSecret, err := os.ReadFile(filepath.Join(dir, statedir.CookieSecretFile))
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
