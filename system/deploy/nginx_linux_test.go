//go:build system

package deploy

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/network"
)

const front = "wss://127.0.0.1"

// cluster is deploy/nginx.conf as it is shipped, before three private backends.
type cluster struct {
	t        *testing.T
	state    string
	nginx    *daemon
	backends map[int]*daemon // by port
	guest    client.Config
	host     client.Config
}

func startCluster(t *testing.T) *cluster {
	dir := t.TempDir()
	c := &cluster{t: t, state: filepath.Join(dir, "state"), backends: map[int]*daemon{}}
	for port := 8081; port <= 8083; port++ {
		c.startBackend(port)
	}
	_, _, roots := selfSigned(t, filepath.Join(dir, "roomlink"))
	config := write(t, filepath.Join(dir, "nginx.conf"), read(t, "../../deploy/nginx.conf"))
	c.nginx = start(t, command(nil, "nginx", "-c", config, "-g", "daemon off; pid "+filepath.Join(dir, "pid")+";"), 443)
	c.guest = client.Config{Servers: []string{front}, Network: network.Config{TLS: &tls.Config{RootCAs: roots}}}
	c.host = c.guest
	c.host.Tokens = map[string]string{front: c.owner("token", "issue")}
	return c
}

// startBackend takes its settings from the manual.
func (c *cluster) startBackend(port int) {
	documented := regexp.MustCompile(`(?m)^TRUST_PROXY=(\S+)\nOPTIONS=(--listen 127.0.0.1:8081 .*)$`).FindStringSubmatch(read(c.t, "../../docs/operating.md"))
	if documented == nil {
		c.t.Fatal("docs/operating.md has no backend's settings")
	}
	options := strings.NewReplacer("8081", fmt.Sprint(port), "9091", fmt.Sprint(port+1010)).Replace(documented[2])
	env := []string{"TRUST_PROXY=" + documented[1], "PRIVATE_DIR=" + c.state, "RATE_LIMIT_PER_MIN=1000"}
	c.backends[port] = start(c.t, command(env, signalServer, append(strings.Fields(options), relayFlags(port)...)...), port)
}

func (c *cluster) owner(args ...string) string {
	c.t.Helper()
	return output(c.t, command([]string{"PRIVATE_DIR=" + c.state}, signalServer, args...))
}

// backendOf returns the port of the backend that has both of a game's players, or zero.
func (c *cluster) backendOf(g *game) int {
	for port, backend := range c.backends {
		both := regexp.MustCompile(g.host().ID() + ` +2 `)
		if backend.running() && both.MatchString(c.owner("room", "list", fmt.Sprint("127.0.0.1:", port+1010))) {
			return port
		}
	}
	return 0
}

func roomIn(shard int) string { return fmt.Sprintf("%02xadbeef-e89b-42d3-a456-426614174000", shard) }

// roomBesideTheRelay returns a room on the backend that gives the players their
// TURN tokens, so that one kill takes signaling and relay.
func (c *cluster) roomBesideTheRelay() string {
	instance := func(query string) string {
		response, err := http.Head("http://127.0.0.1:8079/healthz" + query)
		check(c.t, err)
		defer response.Body.Close()
		return response.Header.Get("Roomlink-Instance")
	}
	for shard := range 256 {
		if instance(fmt.Sprintf("?shard=%02x", shard)) == instance("") {
			return roomIn(shard)
		}
	}
	c.t.Fatal("that backend has no shard")
	return ""
}

func shortCode(t *testing.T, g *game) string {
	code, err := g.host().MintCode(client.CodeConfig{Short: true})
	check(t, err)
	return code.Short
}

func TestRoomsAndCodesShardAlike(t *testing.T) {
	c, used := startCluster(t), map[int]bool{}
	for i := range 9 {
		g := startGame(t, c.host, c.guest, client.RoomConfig{ID: roomIn(29 * i)})
		used[c.backendOf(g)] = true
		g.admit(c.guest, strings.ToLower(shortCode(t, g)))
	}
	if len(used) != 3 || used[0] {
		t.Errorf("the rooms are on %v", used)
	}
}

func TestABackendDiesAndReturns(t *testing.T) {
	for _, name := range []string{"direct", "relayed"} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t)
			if name == "relayed" {
				c.host.ICE, c.guest.ICE = relayOnly, relayOnly
			}
			g := startGame(t, c.host, c.guest, client.RoomConfig{ID: c.roomBesideTheRelay()})
			short, home := shortCode(t, g), c.backendOf(g)

			began := time.Now()
			c.backends[home].kill()
			t.Logf("a newcomer was in %v after the kill", g.admit(c.guest, g.host().Invite()).Sub(began).Round(time.Millisecond))
			g.admit(c.guest, short)
			g.settle()
			t.Logf("the game paused for %v", g.pause())

			// Newcomers now go to the room's first backend, so the room must too.
			await(t, "both players on a stand-in", func() bool { return c.backendOf(g) != 0 })
			began = time.Now()
			c.startBackend(home)
			t.Logf("a newcomer was in %v after the return", g.admit(c.guest, g.host().Invite()).Sub(began).Round(time.Millisecond))
			await(t, "both players at home", func() bool { return c.backendOf(g) == home })
			g.admit(c.guest, short)
			g.settle()
		})
	}
}

// ask sends a request through nginx from another loopback address.
func (c *cluster) ask(from, target, claimed string) (int, string) {
	c.t.Helper()
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, "https://127.0.0.1"+target, nil)
	check(c.t, err)
	request.Header.Set("X-Forwarded-For", claimed)
	response, err := (&http.Transport{DialContext: dialer.DialContext, TLSClientConfig: c.guest.Network.TLS, DisableKeepAlives: true}).RoundTrip(request)
	check(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(c.t, err)
	return response.StatusCode, string(body)
}

func TestABanHoldsOnEveryBackendWhateverTheClientClaims(t *testing.T) {
	c := startCluster(t)
	c.owner("ban", "add", "127.0.0.66")
	for shard := range 32 {
		target := fmt.Sprintf("/ws?shard=%02x", shard)
		await(t, "the ban", func() bool {
			_, body := c.ask("127.0.0.66", target, "127.0.0.2")
			return strings.Contains(body, "banned")
		})
		if status, body := c.ask("127.0.0.2", target, "127.0.0.66"); status != http.StatusUnauthorized {
			t.Errorf("another address got %d %s", status, body)
		}
	}
}

func TestNginxLogsNoToken(t *testing.T) {
	c := startCluster(t)
	for _, backend := range c.backends {
		backend.kill()
	}
	status, _ := c.ask("127.0.0.2", "/ws?token="+c.host.Tokens[front], "")
	if log := read(t, c.nginx.logFile); status != http.StatusBadGateway || strings.Contains(log, "rlt_") {
		t.Errorf("status %d, log %s", status, log)
	}
}
