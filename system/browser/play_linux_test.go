//go:build system

package browser

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server"
	"github.com/roomlink/roomlink/system/browser/puppet"
)

var (
	hello     = []int{5}
	roomKinds = map[bool]string{false: "invite-only", true: "open"}
)

func forEachPairing(t *testing.T, test func(l *lab, host, joiner string)) {
	for _, kinds := range [][2]string{{"native", "wasm"}, {"wasm", "native"}, {"wasm", "wasm"}} {
		t.Run(kinds[0]+"_hosts_"+kinds[1], func(t *testing.T) {
			inLab(t, func(l *lab) { test(l, kinds[0], kinds[1]) })
		})
	}
}

func TestPlayTogether(t *testing.T) {
	forEachPairing(t, func(l *lab, hostKind, joinerKind string) {
		host, joiner := l.of(hostKind, 0, on(l.signaling(server.Config{}))), l.of(joinerKind, 1, on())
		for _, open := range []bool{false, true} {
			invite := host.host(open)
			l.t.Logf("the first join of an %s room took %v", roomKinds[open], joiner.join(invite, host))
			talk([]int{0, 1, 65_536, 65_537, 262_145}, host, joiner)
			for _, pair := range [][2]*player{{host, joiner}, {joiner, host}} {
				began := time.Now()
				pair[0].send(client.Reliable, client.MaxReliableBytes)
				pair[1].receive(pair[0], client.Reliable, client.MaxReliableBytes)
				l.t.Logf("16 MiB took %v (from the host: %t)", time.Since(began), pair[0] == host)
				l.eventually("the link has an RTT", func() bool { return pair[0].peer(pair[1].id).RTT > 0 })
				peer := pair[0].peer(pair[1].id)
				if peer.Plain || peer.Path != client.Direct || hostKind == joinerKind && !strings.Contains(peer.Remote, ".local ") {
					l.t.Errorf("peer = %+v, want a direct roomlink peer, by a hidden candidate between browsers", peer)
				}
			}
			joiner.do(puppet.Command{Op: puppet.Restart, Peer: host.id})
			talk(slices.Repeat([]int{1000}, 20), host, joiner)

			joiner.send(client.Reliable, 1<<20, 7)
			joiner.do(puppet.Command{Op: puppet.Leave})
			host.receive(joiner, client.Reliable, 1<<20, 7)
			host.expect(puppet.Event{Kind: client.PeerLeft, Peer: joiner.id, Cause: client.Left})

			joiner.join(invite, host)
			for _, size := range []int{20, client.MaxUnreliableBytes} {
				host.whisper(joiner, size)
				joiner.whisper(host, size)
			}
			host.do(puppet.Command{Op: puppet.Leave})
			joiner.do(puppet.Command{Op: puppet.Leave})
		}
	})
}

// It logs how long joins take, and checks that they leave nothing behind in the page.
func TestJoinAgainAndAgain(t *testing.T) {
	forEachPairing(t, func(l *lab, hostKind, joinerKind string) {
		host, joiner := l.of(hostKind, 0, on(l.signaling(server.Config{}))), l.of(joinerKind, 1, on())
		for _, open := range []bool{false, true} {
			invite := host.host(open)
			var times []time.Duration
			for range 15 {
				times = append(times, joiner.join(invite, host).Round(time.Millisecond))
				joiner.do(puppet.Command{Op: puppet.Leave})
				host.expect(puppet.Event{Kind: client.PeerLeft, Peer: joiner.id, Cause: client.Left})
			}
			host.do(puppet.Command{Op: puppet.Leave})
			first := times[0]
			slices.Sort(times)
			l.t.Logf("joins of an %s room: first %v, median %v, slowest %v", roomKinds[open], first, times[len(times)/2], times[len(times)-1])
		}
		for _, p := range []*player{host, joiner} {
			// What remains is main, this command, and the runtime's own for the event.
			if left := p.do(puppet.Command{Op: puppet.Close}).Goroutines; p.tab != nil && left > 4 {
				l.t.Errorf("a closed client leaves %d goroutines in its page", left)
			}
		}
	})
}

func TestMeshPrefersANativeSuccessor(t *testing.T) {
	inLab(t, func(l *lab) {
		host, early, native := l.laptops[0].wasm(on(l.signaling(server.Config{}))), l.laptops[1].wasm(on()), l.native(on())
		invite := host.host(false)
		early.join(invite, host)
		native.join(invite, host, early)
		talk([]int{5, 1 << 20}, host, early, native)

		succeeds := func(gone, successor *player, members ...*player) {
			gone.do(puppet.Command{Op: puppet.Leave})
			for _, member := range members {
				member.expect(puppet.Event{Kind: client.PeerLeft, Peer: gone.id, Cause: client.Left})
				member.expect(puppet.Event{Kind: client.HostChanged, Peer: successor.id})
			}
		}
		succeeds(host, native, early, native)
		talk(hello, early, native)
		succeeds(native, early, early)
		native.join(invite, early)
		talk(hello, early, native)
	})
}

// The token is held back until the host has answered, so that it misses the gathering.
func TestRelayWithALateToken(t *testing.T) {
	forEachPairing(t, func(l *lab, hostKind, joinerKind string) {
		handler := l.handler(l.withRelay(server.Config{}))
		settings := on(l.serve(signalAddr, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == wire.TURNRoom && r.Method == http.MethodPost {
				time.Sleep(500 * time.Millisecond)
			}
			handler.ServeHTTP(w, r)
		}), true).URL)
		settings.RelayOnly = true
		host, joiner := l.of(hostKind, 0, settings), l.of(joinerKind, 1, settings)
		for _, open := range []bool{false, true} {
			l.t.Logf("a relayed join of an %s room took %v", roomKinds[open], joiner.join(host.host(open), host))
			if paths := fmt.Sprint(host.peer(joiner.id).Path, " ", joiner.peer(host.id).Path); paths != "relay relay" {
				l.t.Errorf("paths = %s", paths)
			}
			talk([]int{5, 300_000}, host, joiner)
			joiner.do(puppet.Command{Op: puppet.Leave})
			host.do(puppet.Command{Op: puppet.Leave})
		}
	})
}
