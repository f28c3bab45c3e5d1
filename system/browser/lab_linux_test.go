//go:build system

package browser

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/roomlink/roomlink/internal/netns"
	"github.com/roomlink/roomlink/server"
	"github.com/roomlink/roomlink/server/relay"
)

// The LAN has a desk, where the test, its servers and its native players run,
// and two laptops for Chromium. Pages come from another site than signaling.
const (
	pageAddr   = "192.168.7.1"
	signalAddr = "192.168.7.2"
	signalName = "signal.test" // known to Chromium only

	builtVariable = "BROWSER_TEST_BUILT"
	lanVariable   = "BROWSER_TEST_LAN"
)

const puppetPage = `<!doctype html><link rel="icon" href="data:,"><script src="wasm_exec.js"></script><script>
const go = new Go();
const started = WebAssembly.instantiateStreaming(fetch("puppet.wasm"), go.importObject).then(result => { go.run(result.instance); });
</script>`

// built holds the puppet's page.
var built = os.Getenv(builtVariable)

func TestMain(m *testing.M) {
	if built == "" {
		built = must(os.MkdirTemp("", "roomlink-browser"))
		defer os.RemoveAll(built)
		build := exec.Command("go", "build", "-o", filepath.Join(built, "puppet.wasm"), "./puppet/page")
		build.Env, build.Stderr = append(os.Environ(), "GOOS=js", "GOARCH=wasm"), os.Stderr
		root := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
		check(build.Run())
		check(os.Symlink(filepath.Join(root, "lib/wasm/wasm_exec.js"), filepath.Join(built, "wasm_exec.js")))
		check(os.WriteFile(filepath.Join(built, "index.html"), []byte(puppetPage), 0o600))
	}
	m.Run()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// lab is the LAN as seen from its desk.
type lab struct {
	t       *testing.T
	hub     string
	laptops []*laptop
	// secure and insecure serve the puppet's page, and examples/plainjs under /plainjs/.
	secure, insecure *httptest.Server
	players          byte
}

// inLab builds a LAN, and runs the calling test again on its desk. No packet,
// Chromium's multicast included, can leave it.
func inLab(t *testing.T, test func(*lab)) {
	if names := strings.Fields(os.Getenv(lanVariable)); len(names) > 0 {
		l := &lab{t: t, hub: names[0]}
		for i, name := range names[1:] {
			l.laptops = append(l.laptops, &laptop{lab: l, namespace: name, port: fmt.Sprint("port", i)})
		}
		pages := http.NewServeMux()
		pages.Handle("/", http.FileServer(http.Dir(built)))
		pages.Handle("/plainjs/", http.FileServer(http.Dir("../../examples")))
		l.secure, l.insecure = l.serve(pageAddr, pages, true), l.serve(pageAddr, pages, false)
		test(l)
		return
	}
	hub, desk, first, second := netns.New(t), netns.New(t), netns.New(t), netns.New(t)
	for _, machine := range []*netns.Namespace{first, second} {
		// A link-local address would appear a second later, and Chromium drops its connections at that.
		machine.Sysctl("net.ipv6.conf.default.disable_ipv6", "1")
	}
	hub.Switch(first.Port("eth0", "192.168.7.11/24"), second.Port("eth0", "192.168.7.12/24"), desk.Port("eth0", pageAddr+"/24", signalAddr+"/24"))
	for _, machine := range []*netns.Namespace{first, second} {
		machine.IP("route add default via " + pageAddr) // Chromium gathers on the default route only.
	}
	again := desk.Command(os.Args[0], "-test.v", "-test.timeout=5m", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$",
		"-screenshot="+flag.Lookup("screenshot").Value.String())
	again.Env = append(os.Environ(), builtVariable+"="+built, fmt.Sprint(lanVariable, "=", hub.Name(), " ", first.Name(), " ", second.Name()))
	output, err := again.CombinedOutput()
	if t.Logf("\n%s", output); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("the test did not pass on the desk: %v", err)
	}
}

func (l *lab) serve(addr string, handler http.Handler, secure bool) *httptest.Server {
	web := &httptest.Server{Listener: must(net.Listen("tcp", addr+":0")), Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}}
	if secure {
		web.StartTLS()
	} else {
		web.Start()
	}
	l.t.Cleanup(web.Close)
	return web
}

// trust accepts the certificate that every httptest server has.
func (l *lab) trust() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(l.secure.Certificate())
	return &tls.Config{RootCAs: roots, ServerName: "example.com"}
}

func (l *lab) handler(config server.Config) *server.Server {
	handler := must(server.New(config))
	l.t.Cleanup(func() { _ = handler.Close() })
	return handler
}

// signaling starts a server with TLS, and returns its URL.
func (l *lab) signaling(config server.Config) string {
	return l.serve(signalAddr, l.handler(config), true).URL
}

// withRelay starts a relay, and makes config offer it.
func (l *lab) withRelay(config server.Config) server.Config {
	packets := must(net.ListenPacket("udp", signalAddr+":0"))
	config.TURNSecret, config.TURNURLs = "a secret for the lab", []string{"turn:" + packets.LocalAddr().String()}
	started := must(relay.Start(relay.Config{Secret: config.TURNSecret, Packets: packets, AllowPeers: []netip.Prefix{netip.MustParsePrefix("192.168.7.0/24")}}))
	l.t.Cleanup(func() { _ = started.Close() })
	return config
}
