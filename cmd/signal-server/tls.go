package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"time"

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
		e.fail(errors.New("give either --tls-cert and --tls-key, or the --acme- flags"))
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
		e.fail(fmt.Errorf("%s need each other", flags))
	} else if err := files.load(); err != nil {
		e.fail(fmt.Errorf("%s: %w", flags, err))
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
