package main

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/cmd/signal-server/internal/statedir"
)

// servePrivate runs a managed server on dir. Stop returns its log.
func servePrivate(t *testing.T, dir string) (url string, stop func() string) {
	t.Helper()
	s := launch(t, nil, "-v", "--private", dir, "--managed")
	return s.URL, func() string { s.signal(); return s.wait() }
}

func tokenCLI(t *testing.T, dir string, want int, args ...string) string {
	t.Helper()
	return strings.TrimSpace(cli(t, variables{"PRIVATE_DIR": dir}, want, append([]string{"token"}, args...)...))
}

func hostOn(ctx context.Context, t *testing.T, url, token string) (*client.Room, error) {
	t.Helper()
	return newPlayer(t, client.Config{Servers: []string{url}, Tokens: map[string]string{url: token}}).Host(ctx, client.RoomConfig{})
}

func TestTokenCommandsOnARunningServer(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	dir := filepath.Join(t.TempDir(), "state")
	url, stop := servePrivate(t, dir)
	token := tokenCLI(t, dir, exitDone, "issue", "--name", "build\x1b[2J", "--ttl", "1h")
	room, err := hostOn(ctx, t, url, token)
	check(t, err)

	list := tokenCLI(t, dir, exitDone, "list")
	id := strings.Fields(list)[5]
	tokenCLI(t, dir, exitDone, "suspend", " "+strings.ToUpper(id))
	soon, cancel := context.WithTimeout(ctx, 25*time.Second) // Before a second heartbeat would tell.
	defer cancel()
	var last client.Event
	for last.Kind != client.RoomClosed {
		last, err = room.Next(soon)
		check(t, err)
	}
	if !errors.Is(last.Err, client.ErrTokenSuspended) {
		t.Errorf("the room closed with %v", last.Err)
	}
	tokenCLI(t, dir, exitDone, "resume", token)
	log := stop()

	url, _ = servePrivate(t, dir)
	_, err = hostOn(ctx, t, url, token)
	check(t, err)
	tokenCLI(t, dir, exitDone, "revoke", id)
	if _, err := hostOn(ctx, t, url, token); !errors.Is(err, client.ErrTokenRefused) {
		t.Errorf("hosting with a revoked token: %v", err)
	}
	output := tokenCLI(t, dir, exitFailed, "resume", id) + tokenCLI(t, dir, exitFailed, "revoke", "abcdef012345") +
		tokenCLI(t, dir, exitUsage, "revoke", "") + tokenCLI(t, dir, exitUsage, "list", token) + tokenCLI(t, "", exitUsage, "list") +
		tokenCLI(t, dir+"-typo", exitFailed, "issue") + tokenCLI(t, dir, exitDone, "list", "--json")
	stored, err := os.ReadFile(filepath.Join(dir, statedir.TokensFile))
	check(t, err)
	if all := log + list + output + string(stored); strings.Contains(all, token) || strings.Contains(all, "\x1b") {
		t.Errorf("a token or an escape is in:\n%s", all)
	}
}

func TestOwnerTokenIssuesButDoesNotHost(t *testing.T) {
	dir := t.TempDir()
	url, stop := servePrivate(t, dir)
	data, err := os.ReadFile(filepath.Join(dir, statedir.OwnerTokenFile))
	check(t, err)
	owner := strings.TrimSpace(string(data))
	issue := func(login string, want int) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http"+strings.TrimSuffix(url[2:], "/ws")+"/api/tokens", nil)
		check(t, err)
		request.Header.Set("Authorization", "Bearer "+login)
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		check(t, err)
		defer response.Body.Close()
		var reply map[string]string
		if check(t, json.UnmarshalRead(response.Body, &reply)); response.StatusCode != want {
			t.Fatalf("status %d, want %d", response.StatusCode, want)
		}
		return reply["token"]
	}
	token := issue(owner, http.StatusCreated)
	issue(token, http.StatusForbidden)
	issue("", http.StatusForbidden)
	_, err = hostOn(t.Context(), t, url, token)
	check(t, err)
	if _, err := hostOn(t.Context(), t, url, owner); !errors.Is(err, client.ErrTokenRefused) {
		t.Errorf("hosting with the owner token: %v", err)
	}
	if log := stop(); strings.Contains(log, owner) || strings.Contains(log, token) {
		t.Errorf("a token is in:\n%s", log)
	}
}

func TestConcurrentCommandsLoseNoToken(t *testing.T) {
	dir := t.TempDir()
	servePrivate(t, dir)
	// In virtual time, a slow disk does not use up the others' wait for the lock.
	synctest.Test(t, func(t *testing.T) {
		var commands sync.WaitGroup
		for range 8 {
			commands.Go(func() { tokenCLI(t, dir, exitDone, "issue") })
		}
		commands.Wait()
	})
	if list := tokenCLI(t, dir, exitDone, "list"); strings.Count(list, "active") != 8 {
		t.Error(list)
	}
}

func TestCorruptTokenFileStopsTheServerAndStays(t *testing.T) {
	entry := `{"id":"` + strings.Repeat("ab", 32) + `","state":"active"}`
	for _, text := range []string{
		"", `{"version":1,"tokens":[` + entry, `{"version":2,"tokens":[]}`, `{"version":1}`, `{"version":1,"tokens":[{"id":"hunter2"}]}`,
		`{"version":1,"tokens":[` + entry + "," + entry + `]}`, `{"version":1,"tokens":[` + strings.Replace(entry, "active", "hunter2", 1) + `]}`,
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, statedir.TokensFile)
		check(t, os.WriteFile(path, []byte(text), 0o600))
		status, says := runBriefly(t, nil, "--listen", "127.0.0.1:0", "--private", dir)
		tokenCLI(t, dir, exitFailed, "issue")
		after, err := os.ReadFile(path)
		check(t, err)
		if status != exitFailed || string(after) != text || !strings.Contains(says, path+" is unusable") || strings.Contains(says, "hunter2") {
			t.Errorf("%s: status %d, output %q, file %q", text, status, says, after)
		}
	}
}

func TestPrivateFlagsNeedEachOther(t *testing.T) {
	for _, given := range []privateFlags{{Managed: true}, {Origin: []string{"https://game.test"}}, {Private: "state", Origin: []string{"game.test"}}} {
		if _, err := readSettings(flags{Private: given}, variables{}.get, nil); err == nil || !strings.Contains(err.Error(), "--origin") {
			t.Errorf("%+v: %v", given, err)
		}
	}
}
