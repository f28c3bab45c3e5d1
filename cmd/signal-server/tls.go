package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"github.com/roomlink/roomlink/internal/paste"
)

// certificateAge is how soon a renewed certificate file takes effect.
const certificateAge = time.Second

type tlsFlags struct {
	TLSCert       string   `group:"TLS" help:"Serve wss with this certificate chain, in PEM. A renewed file takes effect by itself." placeholder:"FILE"`
	TLSKey        string   `group:"TLS" help:"Its private key." placeholder:"FILE"`
	ACMEHost      []string `group:"TLS" name:"acme-host" help:"Serve wss with a certificate for this name from an ACME authority, and accept its terms. Needs --state. Repeatable." placeholder:"NAME"`
	ACMEEmail     string   `group:"TLS" name:"acme-email" help:"Where the authority may reach you." placeholder:"ADDRESS"`
	ACMEDirectory string   `group:"TLS" name:"acme-directory" help:"The authority, if not Let's Encrypt." placeholder:"URL"`
}

// certificates is where a listener's certificate comes from.
type certificates interface {
	get(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// covers reports why host cannot be served.
	covers(host string) error
	// name is a host to show in URLs, or empty.
	name() string
}

// certificates returns nil for a server without TLS.
func (e *environment) certificates(given tlsFlags, stateDir string, log *slog.Logger) certificates {
	chain, key := paste.Trim(given.TLSCert), paste.Trim(given.TLSKey)
	given.TLSCert, given.TLSKey = "", ""
	switch withACME := !reflect.ValueOf(given).IsZero(); {
	case withACME && chain+key != "":
		e.err = errors.Join(e.err, errors.New("give either --tls-cert and --tls-key, or the --acme- flags"))
	case withACME:
		return e.acme(given, stateDir, log)
	case chain+key != "":
		return e.certificateFiles("--tls-cert and --tls-key", chain, key, log)
	}
	return nil
}

// certificateFiles serves a certificate, and follows its renewals.
type certificateFiles struct {
	chain, key string
	log        *slog.Logger

	mu       sync.Mutex
	current  *tls.Certificate
	loadedAt time.Time
	failing  bool
}

// certificateFiles returns nil if the files that flags name are unusable.
func (e *environment) certificateFiles(flags, chain, key string, log *slog.Logger) certificates {
	files := &certificateFiles{chain: chain, key: key, log: log}
	if chain == "" || key == "" {
		e.err = errors.Join(e.err, fmt.Errorf("%s need each other", flags))
	} else if err := files.load(); err != nil {
		e.err = errors.Join(e.err, fmt.Errorf("%s: %w", flags, err))
	} else {
		return files
	}
	return nil
}

func (c *certificateFiles) load() error {
	c.loadedAt = time.Now()
	loaded, err := tls.LoadX509KeyPair(c.chain, c.key)
	if err != nil {
		return err
	}
	if c.loadedAt.After(loaded.Leaf.NotAfter) {
		return fmt.Errorf("the certificate expired on %s", loaded.Leaf.NotAfter.Format(time.DateOnly))
	}
	if c.current != nil && !c.current.Leaf.Equal(loaded.Leaf) {
		c.log.Info("certificate renewed", "file", c.chain, "expires", loaded.Leaf.NotAfter)
	}
	c.current = &loaded
	return nil
}

func (c *certificateFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.loadedAt) > certificateAge {
		err := c.load()
		if err != nil && !c.failing { // The files may be half renewed.
			c.log.Warn("keeping the last certificate", "file", c.chain, "error", err)
		}
		c.failing = err != nil
	}
	return c.current, nil
}

func (c *certificateFiles) covers(host string) error {
	current, _ := c.get(nil)
	return current.Leaf.VerifyHostname(host)
}

func (c *certificateFiles) name() string {
	current, _ := c.get(nil)
	for _, name := range current.Leaf.DNSNames {
		if hostName.MatchString(name) {
			return name
		}
	}
	return ""
}

// acmeCertificates gets each name's certificate at its first handshake, by the
// TLS-ALPN challenge, and renews it.
type acmeCertificates struct {
	manager *autocert.Manager
	hosts   []string
	log     *slog.Logger
}

func (e *environment) acme(given tlsFlags, stateDir string, log *slog.Logger) certificates {
	if len(given.ACMEHost) == 0 || stateDir == "" {
		e.err = errors.Join(e.err, errors.New("the --acme- flags need --acme-host, and --state DIR to keep certificates in"))
		return nil
	}
	var hosts []string
	for _, text := range given.ACMEHost {
		host := cleanHost(text)
		if _, err := netip.ParseAddr(host); err == nil || !hostName.MatchString(host) || !strings.Contains(host, ".") {
			e.reject("--acme-host", text, "a full name alone, such as signal.example.com")
		}
		hosts = append(hosts, host)
	}
	directory, email := paste.Trim(given.ACMEDirectory), paste.Trim(given.ACMEEmail)
	if parsed, err := url.Parse(directory); directory != "" && (err != nil || parsed.Scheme != "https" || parsed.Host == "") {
		e.reject("--acme-directory", directory, "the https URL of an ACME directory")
	}
	if email != "" && !strings.Contains(email, "@") {
		e.reject("--acme-email", email, "a mail address")
	}
	client := &acme.Client{DirectoryURL: cmp.Or(directory, autocert.DefaultACMEDirectory)}
	return acmeCertificates{hosts: hosts, log: log, manager: &autocert.Manager{
		Prompt: autocert.AcceptTOS, HostPolicy: autocert.HostWhitelist(hosts...), Email: email, Client: client,
		// Apart, or a staging authority's certificate would be served after a change to the real one.
		Cache: autocert.DirCache(filepath.Join(stateDir, "acme", url.QueryEscape(client.DirectoryURL))),
	}}
}

func (a acmeCertificates) get(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	certificate, err := a.manager.GetCertificate(hello)
	if err != nil && a.covers(hello.ServerName) == nil && !slices.Contains(hello.SupportedProtos, acme.ALPNProto) {
		a.log.Error("no certificate: the authority must reach this server on port 443 of the name", "host", hello.ServerName, "error", err)
	}
	return certificate, err
}

func (a acmeCertificates) covers(host string) error {
	if !slices.Contains(a.hosts, host) {
		return fmt.Errorf("no --acme-host is %s", host)
	}
	return nil
}

func (a acmeCertificates) name() string { return a.hosts[0] }

func cleanHost(text string) string { return strings.TrimSuffix(strings.ToLower(paste.Trim(text)), ".") }
