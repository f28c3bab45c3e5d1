package main

import (
	"bufio"
	"bytes"
	"context"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server"
)

const runMainVariable = "SIGNAL_SERVER_TEST_RUN_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(runMainVariable) != "" {
		main()
	}
	goleak.VerifyTestMain(m)
}

type variables map[string]string

func (v variables) get(name string) string { return v[name] }

func TestServesUntilASignal(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, os.Args[0], "--listen", "127.0.0.1:0", "--json")
			cmd.Env = []string{runMainVariable + "=1", "GOCOVERDIR=" + t.TempDir()}
			stdout, err := cmd.StdoutPipe()
			check(t, err)
			check(t, cmd.Start())

			line, err := bufio.NewReader(stdout).ReadString('\n')
			match := regexp.MustCompile(`^\{"event":"ready","url":"(ws://127\.0\.0\.1:\d+/ws)","gossip":\[\]\}\n$`).FindStringSubmatch(line)
			if match == nil {
				t.Fatalf("ready line %q, %v", line, err)
			}
			ws := register(ctx, t, match[1])

			check(t, cmd.Process.Signal(signal))
			if _, _, err := ws.Read(ctx); websocket.CloseStatus(err) != websocket.StatusGoingAway {
				t.Errorf("the socket ended with %v", err)
			}
			check(t, cmd.Wait())
		})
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

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestExitStatusAndMessage(t *testing.T) {
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = taken.Close() }()
	for _, c := range []struct {
		args   string
		env    variables
		status int
		says   string
	}{
		{"--listen 127.0.0.1:0", nil, exitDone, "Signaling at ws://127.0.0.1:"},
		{"--listen 127.0.0.1:0", variables{"TURN_SHARED_SECRET": "hunter2"}, exitDone, "need both"},
		{"--help", nil, exitDone, "PEER_TIMEOUT_MS"},
		{"--lisen", nil, exitUsage, "--lisen"},
		{"--listen 8080", nil, exitUsage, "host:port"},
		{"--listen 127.0.0.1:0", variables{"PEER_TIMEOUT_MS": "90s"}, exitUsage, `PEER_TIMEOUT_MS is "90s"`},
		{"--listen " + taken.Addr().String(), nil, exitFailed, "choose another address"},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		var stdout, stderr bytes.Buffer
		status := run(ctx, strings.Fields(c.args), c.env.get, &stdout, &stderr)
		if output := stdout.String() + stderr.String(); status != c.status || !strings.Contains(output, c.says) || strings.Contains(output, "hunter2") {
			t.Errorf("%s %v: status %d, output %q", c.args, c.env, status, output)
		}
	}
}

func TestSettingsAsPeopleTypeThem(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	got, err := readSettings(flags{}, variables{
		"PORT":               ` "9000" `,
		"RATE_LIMIT_PER_MIN": "120\r",
		"PEER_TIMEOUT_MS":    "'3000'",
		"TRUST_PROXY":        " True ",
		"TURN_SHARED_SECRET": ` "<Secret'" `,
		"TURN_URLS":          `" TURN:a.test:3478?transport=udp , stun:a.test,,'turns:b.test'"`,
	}.get, log)
	want := settings{listen: ":9000", drain: defaultDrain, server: server.Config{
		MaxPerAddress:   defaultPerAddress,
		RateLimitPerMin: 120,
		PeerTimeout:     3 * time.Second,
		TrustProxy:      true,
		TURNSecret:      "<Secret'",
		TURNURLs:        []string{"turn:a.test:3478?transport=udp", "turns:b.test"},
		Logger:          log,
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := readSettings(flags{}, variables{"TRUST_PROXY": "FALSE"}.get, log); err != nil || got.listen != ":8080" || got.server.TrustProxy {
		t.Errorf("defaults: got %+v, %v", got, err)
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	for name, values := range map[string][]string{
		"PORT":               {"http", "65536", "-1", "80 80"},
		"RATE_LIMIT_PER_MIN": {"0", "1.5", "1,000"},
		"PEER_TIMEOUT_MS":    {"0", "90s", "99999999999999999999"},
		"TRUST_PROXY":        {"maybe", "2", "10.0.0.1, proxy", "0.0.0.0/0"},
		"TURN_URLS":          {"stun:a.test", "user:hunter2@a.test", "turn:", "turn:a.test turn:b.test"},
	} {
		for _, value := range values {
			_, err := readSettings(flags{}, variables{name: value}.get, slog.New(slog.DiscardHandler))
			if err == nil || !strings.HasPrefix(err.Error(), name) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s=%s: %v", name, value, err)
			}
		}
	}
}
