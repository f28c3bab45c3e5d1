//go:build system

package deploy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/roomlink/roomlink/system/cli/commands"
)

const (
	// patience bounds every wait. It only matters to a test that fails.
	patience = time.Minute
	// binaryVariable names the built server, and so marks the confined run.
	binaryVariable = "DEPLOY_TEST_SIGNAL_SERVER"
)

var signalServer = os.Getenv(binaryVariable)

// TestMain runs the tests again on a machine of their own. It has only loopback,
// so the files' own ports are free, and no process outlives it.
func TestMain(m *testing.M) {
	if signalServer == "" {
		commands.Main(func() int { return status(confine()) }, "signal-server")
	}
	if err := exec.Command("ip", "link", "set", "lo", "up").Run(); err != nil {
		os.Exit(status(err))
	}
	m.Run()
}

func status(err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, err)
	return 1
}

func confine() error {
	built, err := exec.LookPath("signal-server")
	if err != nil {
		return err
	}
	tests := exec.Command(os.Args[0], os.Args[1:]...)
	tests.Env = append(os.Environ(), binaryVariable+"="+built)
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	tests.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID}
	return tests.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)))
	return path
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// command returns a program that gets only env and the PATH.
func command(env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	return cmd
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, printed)
	}
	return strings.TrimSpace(string(printed))
}

// daemon is a program in the background.
type daemon struct {
	*exec.Cmd
	logFile string
	exited  chan struct{}
}

// start returns once the program listens on a TCP port. A test that fails shows its log.
func start(t *testing.T, cmd *exec.Cmd, port int) *daemon {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	d := &daemon{cmd, log.Name(), make(chan struct{})}
	go func() { _ = cmd.Wait(); close(d.exited) }()
	t.Cleanup(func() {
		if d.kill(); t.Failed() {
			t.Logf("%v:\n%.6000s", cmd, read(t, d.logFile))
		}
	})
	await(t, cmd.String(), func() bool { return listening(port) || !d.running() })
	if !d.running() {
		t.Fatalf("%v has exited", cmd)
	}
	return d
}

func listening(port int) bool {
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	return err == nil && conn.Close() == nil
}

func (d *daemon) running() bool {
	select {
	case <-d.exited:
		return false
	default:
		return true
	}
}

// kill takes the program's children too.
func (d *daemon) kill() {
	if d.running() {
		_ = syscall.Kill(-d.Process.Pid, syscall.SIGKILL)
		<-d.exited
	}
}

func (d *daemon) terminate(t *testing.T) {
	t.Helper()
	check(t, d.Process.Signal(syscall.SIGTERM))
	if await(t, "the exit", func() bool { return !d.running() }); !d.ProcessState.Success() {
		t.Fatal(d.ProcessState)
	}
}

// selfSigned writes a certificate for 127.0.0.1 into dir, under certbot's names.
func selfSigned(t *testing.T, dir string) (chainFile, keyFile string, roots *x509.CertPool) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	chain, roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	return write(t, filepath.Join(dir, "fullchain.pem"), string(chain)),
		write(t, filepath.Join(dir, "privkey.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))), roots
}
