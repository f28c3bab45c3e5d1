package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

type variables map[string]string

func (v variables) get(name string) string { return v[name] }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func register(ctx context.Context, t *testing.T, url string) *websocket.Conn {
	t.Helper()
	key, scope := identity.Generate(), string(wire.NewRoomID().Scope())
	ws, _, err := websocket.Dial(ctx, url+"?room="+scope, nil) //nolint:bodyclose // The library owns the body.
	check(t, err)
	t.Cleanup(func() { _ = ws.CloseNow() })
	frame, err := wire.EncodeFrame(wire.Register{Sender: key.ID(), PeerID: key.ID(), Proof: new(wire.SignProof(key, scope, time.Now(), wire.NewNonce()))})
	check(t, err)
	check(t, ws.Write(ctx, websocket.MessageText, frame))
	if _, reply, err := ws.Read(ctx); err != nil || !bytes.Contains(reply, []byte("room-state")) {
		t.Fatalf("reply %s, %v", reply, err)
	}
	return ws
}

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

// runBriefly starts the command with a context that has ended, so that a server stops at once.
func runBriefly(t *testing.T, env variables, args ...string) (status int, says string) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var stdout, stderr bytes.Buffer
	status = run(ctx, args, env.get, &stdout, &stderr)
	return status, stdout.String() + stderr.String()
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
