//go:build system

package workers

import (
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"text/template"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

const project = "../../deploy/workers"

// program is the binary itself: the package's launcher may be a script around it.
var program = "node_modules/@cloudflare/workerd-linux-" + strings.TrimPrefix(runtime.GOARCH, "amd") + "/bin/workerd"

// bundle is a directory with the shipped modules, built once.
var bundle string

func TestMain(m *testing.M) {
	signal.Ignore(syscall.SIGXFSZ) // For workerd to inherit, or a full disk would kill it.
	bundle = must(os.MkdirTemp("", "roomlink-workers"))
	if output, err := exec.Command(project+"/build", filepath.Join(bundle, "server.wasm")).CombinedOutput(); err != nil {
		log.Fatalf("build: %v\n%s", err, output)
	}
	for _, name := range must(filepath.Glob(project + "/src/*.js")) {
		if err := os.WriteFile(filepath.Join(bundle, filepath.Base(name)), must(os.ReadFile(name)), 0o600); err != nil {
			log.Fatal(err)
		}
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		_ = os.RemoveAll(bundle)
		os.Exit(status)
	}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// wrangler is the shipped configuration, from which workerd's is made.
type wrangler struct {
	Main    string
	Date    string `json:"compatibility_date"`
	Objects struct {
		Bindings []struct {
			Name  string
			Class string `json:"class_name"`
		}
	} `json:"durable_objects"`
	Migrations []struct {
		Classes []string `json:"new_sqlite_classes"`
	}
}

// The Worker's only way out is a network that allows no address. workerd
// itself has no telemetry.
var configText = template.Must(template.New("").Parse(`
using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  sockets = [(name = "http", http = (), service = "worker")],
  services = [
    (name = "internet", network = (allow = [])),
    (name = "disk", disk = (path = "{{.Disk}}", writable = true)),
    (name = "worker", worker = (
      compatibilityDate = "{{.Date}}",
      {{if .Probe}}compatibilityFlags = ["unsafe_module"],{{end}}
      modules = [
        {{if .Probe}}(name = "probe.js", esModule = embed "/probe.js"),{{end}}
        {{range .Modules}}(name = "{{.}}", esModule = embed "/{{.}}"),{{end}}
        (name = "server.wasm", wasm = embed "/server.wasm"),
      ],
      durableObjectStorage = (localDisk = "disk"),
      durableObjectNamespaces = [
        {{range .Migrations}}{{range .Classes}}(className = "{{.}}", uniqueKey = "{{.}}", enableSql = true),{{end}}{{end}}
      ],
      bindings = [
        {{range .Objects.Bindings}}(name = "{{.Name}}", durableObjectNamespace = "{{.Class}}"),{{end}}
        {{range $name, $value := .Variables}}(name = "{{$name}}", text = {{printf "%q" $value}}),{{end}}
      ],
    )),
  ],
);`))

// workerd is a runtime on loopback. Its port and disk outlast a restart.
type workerd struct {
	site
	config   string
	listener *os.File
	process  *exec.Cmd
}

type options struct {
	Variables map[string]string
	// Probe adds the routes of probe.js.
	Probe bool
}

func startWorkerd(tb testing.TB, opts options) *workerd {
	tb.Helper()
	if _, err := os.Stat(program); err != nil {
		tb.Fatalf("%v: run npm ci --prefix system/workers", err)
	}
	setup := struct {
		wrangler
		options
		Disk    string
		Modules []string
	}{options: opts, Disk: tb.TempDir()}
	check(tb, json.Unmarshal(must(os.ReadFile(project+"/wrangler.json")), &setup.wrangler))
	setup.Modules = []string{filepath.Base(setup.Main)} // The first is the entry point.
	for _, path := range must(filepath.Glob(bundle + "/*.js")) {
		if name := filepath.Base(path); name != setup.Modules[0] {
			setup.Modules = append(setup.Modules, name)
		}
	}
	var text strings.Builder
	check(tb, configText.Execute(&text, setup))

	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer listener.Close()
	w := &workerd{site: site{tb, listener.Addr().String()}, config: filepath.Join(tb.TempDir(), "config.capnp"), listener: must(listener.File())}
	check(tb, os.WriteFile(w.config, []byte(text.String()), 0o600))
	w.start()
	tb.Cleanup(func() {
		w.kill()
		_ = w.listener.Close()
	})
	return w
}

// start does not wait: the listener queues connections meanwhile.
func (w *workerd) start() {
	w.process = exec.Command(program, "serve", w.config, "--experimental", "--socket-fd", "http=3", "-I", bundle, "-I", ".")
	w.process.ExtraFiles, w.process.Stdout, w.process.Stderr = []*os.File{w.listener}, w.tb.Output(), w.tb.Output()
	check(w.tb, w.process.Start())
}

func (w *workerd) kill() {
	_ = w.process.Process.Kill() // It may have been killed before.
	_ = w.process.Wait()
}

// limitFiles fails every write past a size, as a full disk would.
func (w *workerd) limitFiles(size uint64) {
	check(w.tb, unix.Prlimit(w.process.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
}

// insides is what probe.js tells of a room.
type insides struct {
	// Life differs for each construction of the object.
	Life string
	Rows map[string]string
}

func (w *workerd) probe(action string, r room) (found insides) {
	w.tb.Helper()
	got := w.request("GET", fmt.Sprintf("/probe/%s?room=%s", action, r.scope), from(newAddress()), "")
	if err := json.Unmarshal([]byte(got.body), &found); err != nil {
		w.tb.Fatalf("probe %s: %+v", action, got)
	}
	return found
}
