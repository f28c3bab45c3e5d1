//go:build system

package deploy

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
)

var relayOnly = client.ICEConfig{RelayOnly: true}

// startWithRelay starts a server whose TURN secret is new each time.
func startWithRelay(t *testing.T, port int, args ...string) *daemon {
	t.Helper()
	args = append(args, fmt.Sprint("--listen=127.0.0.1:", port))
	return start(t, command(nil, signalServer, append(args, relayFlags(port)...)...), port)
}

// relayFlags lets the relays reach each other, as they would on machines of their own.
func relayFlags(port int) []string {
	return []string{fmt.Sprint("--turn-listen=127.0.0.1:", port-8080+3478), "--turn-allow=127.0.0.1"}
}

func TestGamesOutliveARestart(t *testing.T) {
	// Loopback is closed to this relay, so a newcomer needs the host's allocation too.
	args := []string{"--listen=127.0.0.1:8080", "--turn-listen=127.0.0.1:3478"}
	server := start(t, command(nil, signalServer, args...), 8080)
	direct := client.Config{Servers: []string{"127.0.0.1:8080"}}
	relayed := client.Config{Servers: direct.Servers, ICE: relayOnly}
	games := map[string]*game{
		"direct":  startGame(t, direct, direct, client.RoomConfig{}),
		"relayed": startGame(t, relayed, relayed, client.RoomConfig{}),
	}
	began := time.Now()
	server.terminate(t)
	t.Logf("the drain took %v", time.Since(began).Round(time.Millisecond))
	start(t, command(nil, signalServer, args...), 8080)
	for name, g := range games {
		g.settle()
		joined := g.admit(relayed, g.host().Invite())
		t.Logf("%s game: paused for %v, and had a newcomer %v after the signal", name, g.pause(), joined.Sub(began).Round(time.Millisecond))
	}
}

func TestARelayedGameMovesToAnotherServer(t *testing.T) {
	first := startWithRelay(t, 8080, "--drain=1h")
	startWithRelay(t, 8081)
	config := client.Config{Servers: []string{"127.0.0.1:8080", "127.0.0.1:8081"}, ICE: relayOnly}
	g := startGame(t, config, config, client.RoomConfig{})

	// The second server has no allocation of theirs, so these messages pass the first.
	check(t, first.Process.Signal(syscall.SIGTERM))
	await(t, "the port to close", func() bool { return !listening(8080) })
	g.settle()
	g.admit(config, g.host().Invite())
	if !listening(3478) {
		t.Error("the relay did not wait for the game")
	}
	t.Logf("during the drain the game paused for %v", g.pause())

	check(t, first.Process.Signal(syscall.SIGTERM)) // A second one ends the drain.
	await(t, "the exit", func() bool { return !first.running() })
	g.settle()
	t.Logf("moving to the other relay, it paused for %v", g.pause())
}
