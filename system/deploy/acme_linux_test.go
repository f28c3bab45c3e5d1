//go:build system

package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

// The authority is pebble, which really connects to port 443 for its challenge.
func TestACME(t *testing.T) {
	dir := t.TempDir()
	chain, key, pebbleRoots := selfSigned(t, dir)
	start(t, command(nil, "pebble-challtestsrv", "-dns01=127.0.0.1:8053", "-management=127.0.0.1:8055", "-defaultIPv6=", "-http01=", "-https01=", "-tlsalpn01="), 8053)
	config := write(t, filepath.Join(dir, "pebble.json"), fmt.Sprintf(`{"pebble": {"listenAddress": "127.0.0.1:14000",
		"managementListenAddress": "127.0.0.1:15000", "certificate": %q, "privateKey": %q, "httpPort": 80, "tlsPort": 443}}`, chain, key))
	startServer := func() *daemon {
		return start(t, command([]string{"SSL_CERT_FILE=" + chain}, signalServer, "--state", filepath.Join(dir, "state"), "--drain=0",
			"--acme-host= Signal.Test", "--acme-directory=https://127.0.0.1:14000/dir",
			"--turn-listen=127.0.0.1:3478", "--turn-tls-listen=127.0.0.1:5349", "--turn-host=signal.test"), 443)
	}
	roots := x509.NewCertPool()
	shake := func(name, port string) error {
		conn, err := tls.DialWithDialer(&net.Dialer{Timeout: patience}, "tcp", "127.0.0.1:"+port, &tls.Config{ServerName: name, RootCAs: roots})
		if err != nil {
			return err
		}
		return conn.Close()
	}

	server := startServer()
	if shake("signal.test", "443") == nil || !strings.Contains(read(t, server.logFile), "no certificate") {
		t.Error("the log does not say that the authority is down")
	}
	server.terminate(t)

	authority := start(t, command([]string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0"}, "pebble", "-config", config, "-dnsserver=127.0.0.1:8053"), 15000)
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pebbleRoots}}}).Get("https://127.0.0.1:15000/roots/0")
	check(t, err)
	defer response.Body.Close()
	root, err := io.ReadAll(response.Body)
	check(t, err)
	roots.AppendCertsFromPEM(root)

	server = startServer()
	check(t, shake("signal.test", "443"))
	check(t, shake("signal.test", "5349"))
	if shake("other.test", "443") == nil || !strings.Contains(read(t, server.logFile), "wss://signal.test/ws") {
		t.Error("the server has another name")
	}

	// A restart needs no authority.
	authority.kill()
	server.terminate(t)
	startServer()
	check(t, shake("signal.test", "443"))
}
