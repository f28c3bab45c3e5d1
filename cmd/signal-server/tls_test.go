package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/network"
)

// writeCertificate writes a key and a self-signed certificate for localhost to one file.
func writeCertificate(t *testing.T, file string, lasts time.Duration) *x509.Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(lasts)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	check(t, os.WriteFile(file, text, 0o600))
	parsed, err := x509.ParseCertificate(signed)
	check(t, err)
	return parsed
}

func TestARenewedCertificateIsServed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "both.pem")
	synctest.Test(t, func(t *testing.T) {
		files := &certificateFiles{chain: file, key: file, log: slog.New(slog.DiscardHandler)}
		wantServed := func(want *x509.Certificate) {
			t.Helper()
			time.Sleep(2 * certificateAge)
			if got, err := files.get(nil); err != nil || !got.Leaf.Equal(want) {
				t.Fatalf("another certificate is served: %v", err)
			}
		}
		first := writeCertificate(t, file, time.Hour)
		check(t, files.load())
		check(t, os.WriteFile(file, []byte("half written"), 0o600))
		wantServed(first)
		wantServed(writeCertificate(t, file, time.Hour))
	})
}

func TestRenewingTheCertificateDropsNobody(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	file := filepath.Join(t.TempDir(), "both.pem")
	trusting := func(certificate *x509.Certificate) network.Config {
		roots := x509.NewCertPool()
		roots.AddCert(certificate)
		return network.Config{TLS: &tls.Config{RootCAs: roots}}
	}
	old := trusting(writeCertificate(t, file, time.Hour))
	s := launch(t, nil, "--tls-cert", file, "--tls-key", file, "--turn-listen=127.0.0.1:0", "--turn-tls-listen=127.0.0.1:0", "--turn-host=localhost", "--drain=0")
	// The host trusts only the first certificate, so it could not connect again.
	room, err := newPlayer(t, client.Config{Servers: []string{s.URL}, Network: old}).Host(ctx, client.RoomConfig{})
	check(t, err)
	guest := newPlayer(t, client.Config{Network: trusting(writeCertificate(t, file, time.Hour))})
	patiently(t, "a join under the new certificate", func() bool { _, err := guest.Join(ctx, room.Invite()); return err == nil })
	if s.signal(); !strings.HasPrefix(s.URL, "wss://localhost:") || !strings.Contains(s.wait(), "certificate renewed") {
		t.Errorf("at %s:\n%s", s.URL, s.wait())
	}
}
