package main

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/cmd/signal-server/internal/statedir"
	"github.com/roomlink/roomlink/server"
)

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
	dir, _, err := statedir.Create(t.Context(), path)
	check(t, err)
	handler, err := server.New(server.Config{})
	check(t, err)
	defer handler.Close()
	bans := banFollower{process: &process{dir: dir, handler: handler, settings: settings{server: server.Config{Logger: slog.New(slog.DiscardHandler)}}}}
	cli(t, nil, exitDone, "ban", "add", "192.0.2.0/24", "--state", path)
	bans.update()
	for _, text := range []string{"", `{"version":1}`, `{"version":1,"bans":[{}]}`, `{"version":1,"bans":[{"room":"3f"}]}`} {
		check(t, os.WriteFile(filepath.Join(path, statedir.BansFile), []byte(text), 0o600))
		if bans.update(); !handler.Banned(netip.MustParseAddr("192.0.2.1")) {
			t.Errorf("%q lifted the ban", text)
		}
		cli(t, nil, exitFailed, "ban", "add", "192.0.2.1", "--state", path)
		if says := cli(t, nil, exitFailed, "--listen=127.0.0.1:0", "--state", path); !strings.Contains(says, "bans.json is unusable") {
			t.Errorf("%q: %s", text, says)
		}
	}
}
