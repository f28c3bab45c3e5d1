package main

import (
	"bufio"
	"context"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"
)

const runMainVariable = "SIGNAL_SERVER_TEST_RUN_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(runMainVariable) != "" {
		main()
	}
	goleak.VerifyTestMain(m)
}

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
		status, output := runBriefly(t, c.env, strings.Fields(c.args)...)
		if status != c.status || !strings.Contains(output, c.says) || strings.Contains(output, "hunter2") {
			t.Errorf("%s %v: status %d, output %q", c.args, c.env, status, output)
		}
	}
}
