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
	"slices"
	"strings"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"github.com/roomlink/roomlink/internal/paste"
)

// acmeCertificates gets each name's certificate at its first handshake, by the
// TLS-ALPN challenge, and renews it.
type acmeCertificates struct {
	manager *autocert.Manager
	hosts   []string
	log     *slog.Logger
}

func (e *environment) acme(given tlsFlags, stateDir string, log *slog.Logger) certificates {
	if len(given.ACMEHost) == 0 || stateDir == "" {
		e.fail(errors.New("the --acme- flags need --acme-host, and --state DIR to keep certificates in"))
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
