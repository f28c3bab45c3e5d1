//go:build unix

package server

import (
	"bufio"
	"crypto/ed25519"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

// The benchmarks run the server in a child process on one core, so that its
// CPU time and memory leave out the clients'. Each line to the child names a
// measurement, and is answered with a number.
const childVariable = "ROOMLINK_BENCH_SERVER"

func init() {
	if os.Getenv(childVariable) == "" {
		return
	}
	runtime.GOMAXPROCS(1)
	go func() {
		fmt.Println(httptest.NewServer(must(New(Config{RateLimitPerMin: math.MaxInt32, PeerTimeout: time.Hour}))).URL)
		measures := map[string]func() int64{"cpu": cpuNanos, "verify": bareVerifyNanos, "memory": residentBytes}
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			fmt.Println(measures[lines.Text()]())
		}
		os.Exit(0)
	}()
	select {}
}

func cpuNanos() int64 {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func bareVerifyNanos() int64 {
	const rounds = 500
	key, digest := identity.Generate(), make([]byte, 32)
	public, signature := must(key.ID().PublicKey()), key.Sign(digest)
	start := cpuNanos()
	for range rounds {
		if !ed25519.Verify(public, digest, signature) {
			panic("the signature does not verify")
		}
	}
	return (cpuNanos() - start) / rounds
}

// residentBytes is all that the runtime holds once it has settled. A stack
// halves with each collection, so that takes a few.
func residentBytes() int64 {
	for range 3 {
		debug.FreeOSMemory()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.Sys - stats.HeapReleased)
}

type child struct {
	b       *testing.B
	url     string
	asks    io.Writer
	answers *bufio.Reader
}

func startChild(b *testing.B) *child {
	cmd := exec.CommandContext(b.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"=1"), os.Stderr
	c := &child{b: b, asks: must(cmd.StdinPipe()), answers: bufio.NewReader(must(cmd.StdoutPipe()))}
	must(0, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() }) // The context has killed it.
	must(fmt.Fscanln(c.answers, &c.url))
	return c
}

func (c *child) measure(name string) (value float64) {
	must(fmt.Fprintln(c.asks, name))
	must(fmt.Fscanln(c.answers, &value))
	return value
}

type benchPeer struct {
	key   *identity.Key
	scope wire.Scope
	ws    *websocket.Conn
}

// fill registers peers in rooms of size, and reads what that makes the server send.
func (c *child) fill(count, size int) []benchPeer {
	peers := make([]benchPeer, count)
	var scope wire.Scope
	for i := range peers {
		if i%size == 0 {
			scope = wire.NewRoomID().Scope()
		}
		ws, _, err := websocket.Dial(c.b.Context(), c.url+"/ws?room="+string(scope), &websocket.DialOptions{HTTPClient: http.DefaultClient}) //nolint:bodyclose // The library owns the body.
		peers[i] = benchPeer{identity.Generate(), scope, must(ws, err)}
		c.write(peers[i], registerFrame(peers[i].key, scope))
		for _, member := range peers[i-i%size : i+1] {
			c.read(member)
		}
	}
	return peers
}

func (c *child) write(p benchPeer, data []byte) {
	must(0, p.ws.Write(c.b.Context(), websocket.MessageText, data))
}

func (c *child) read(p benchPeer) {
	_, data, err := p.ws.Read(c.b.Context())
	must(data, err)
}

func closeAll(peers []benchPeer) {
	for _, p := range peers {
		_ = p.ws.CloseNow()
	}
}

// BenchmarkRelay relays offers of 500 bytes in 64 rooms over loopback TCP, with
// one in flight in each room. Run it with -benchtime 5x.
func BenchmarkRelay(b *testing.B) {
	const rooms, rounds = 64, 100
	c, sdp := startChild(b), strings.Repeat("a=attribute:of a description of usual length 000\r\n", 10)
	var relay, verify float64
	for b.Loop() {
		peers := c.fill(2*rooms, 2)
		offers := make([][]byte, rooms*rounds)
		for i := range offers {
			from, to := peers[i%rooms*2], peers[i%rooms*2+1]
			offers[i] = offerFrame(from.key, to.key, from.scope, sdp)
		}
		verify += c.measure("verify") / 2
		start := c.measure("cpu")
		for i := range len(offers) + rooms {
			if i >= rooms {
				c.read(peers[i%rooms*2+1])
			}
			if i < len(offers) {
				c.write(peers[i%rooms*2], offers[i])
			}
		}
		relay += (c.measure("cpu") - start) / float64(len(offers))
		verify += c.measure("verify") / 2
		closeAll(peers)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(relay/float64(b.N), "cpu-ns/signal")
	b.ReportMetric(verify/float64(b.N), "cpu-ns/verify")
	b.ReportMetric(100*verify/relay, "%-of-verify-rate")
}

// BenchmarkIdlePeers holds 10,000 peers in rooms of four. The kernel's socket
// buffers are not counted. Run it with -benchtime 1x.
func BenchmarkIdlePeers(b *testing.B) {
	const count = 10_000
	for b.Loop() {
		c := startChild(b)
		before := c.measure("memory")
		peers := c.fill(count, 4)
		b.ReportMetric((c.measure("memory")-before)/count/1024, "KiB/peer")
		closeAll(peers)
	}
	b.ReportMetric(0, "ns/op")
}
