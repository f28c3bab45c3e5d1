package identity

import (
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func pkcs8(key any) string { return pemOf(pemType, must(x509.MarshalPKCS8PrivateKey(key))) }

func loadText(t *testing.T, text string) (*Key, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestOfConcurrentSavesOneWins(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "player.pem")
	winners := make(chan PeerID, 8)
	var saves sync.WaitGroup
	for range cap(winners) {
		saves.Go(func() {
			key := Generate()
			if err := key.Save(path); err == nil {
				winners <- key.ID()
			} else if !errors.Is(err, fs.ErrExist) {
				t.Error(err)
			}
		})
	}
	saves.Wait()
	if len(winners) != 1 || must(Load(path)).ID() != <-winners {
		t.Error("the file is not that of the one Save that succeeded")
	}
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("mode = %v", mode)
	}
	if files := must(os.ReadDir(dir)); len(files) != 1 {
		t.Errorf("left behind: %v", files)
	}
}

func TestMissingPathsAreNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "player.pem")
	_, loadErr := Load(path)
	for _, err := range []error{loadErr, Generate().Save(path)} {
		if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v", err)
		}
	}
}

func TestLoadToleratesEditors(t *testing.T) {
	key := Generate()
	text := pkcs8(key.PrivateKey())
	for name, variant := range map[string]string{
		"CRLF and BOM":     "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"indented":         "\t" + strings.ReplaceAll(text, "\n", " \n    "),
		"blank lines":      "\n\n" + strings.ReplaceAll(text, "\n", "\n\n"),
		"no final newline": strings.TrimSpace(text),
		"with a note":      "My key\n" + text + "Keep it safe\n",
	} {
		if loaded, err := loadText(t, variant); err != nil || loaded.ID() != key.ID() {
			t.Errorf("%s: got %v, %v", name, loaded, err)
		}
	}
}

func TestLoadNamesTheCause(t *testing.T) {
	key := Generate()
	text := pkcs8(key.PrivateKey())
	secret := strings.Split(text, "\n")[1]
	for cause, content := range map[string]string{
		"empty":              " \n",
		"over 64 KiB":        text + strings.Repeat("\n", maxKeyFileBytes),
		"a public key":       pemOf("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(key.PrivateKey().Public()))),
		"encrypted":          pemOf("ENCRYPTED PRIVATE KEY", []byte{1}),
		"OpenSSH key":        pemOf("OPENSSH PRIVATE KEY", []byte{1}),
		"OpenSSH public key": "ssh-ed25519 AAAA player",
		"certificate":        pemOf("CERTIFICATE", []byte{1}),
		"RSA":                pkcs8(must(rsa.GenerateKey(rand.Reader, 2048))),
		"ECDSA":              pkcs8(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))),
		"X25519":             pkcs8(must(ecdh.X25519().GenerateKey(rand.Reader))),
		"peer id":            key.String(),
		"UTF-16":             "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00"),
		"cut short":          text[:len(text)-10],
		"damaged":            strings.Replace(text, secret, secret[4:], 1),
		"several":            text + text,
		"no -----BEGIN":      secret,
	} {
		_, err := loadText(t, content)
		if !errors.Is(err, ErrInvalidKeyFile) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), secret[24:]) {
			t.Errorf("want an error naming %q, got %v", cause, err)
		}
	}
}

func FuzzParseKeyFile(f *testing.F) {
	f.Add([]byte(pkcs8(FromSeed([32]byte{1}).PrivateKey())))
	f.Fuzz(func(t *testing.T, data []byte) {
		key, err := parseKeyFile(data)
		if err != nil {
			return
		}
		if _, err := ParsePeerID(key.String()); err != nil {
			t.Fatal(err)
		}
	})
}

func TestProgramsThatStartTogetherGetOneKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "player.key")
	ids := make([]PeerID, 8)
	var programs sync.WaitGroup
	for i := range ids {
		programs.Go(func() {
			if key, err := LoadOrCreate(path); err != nil {
				t.Error(err)
			} else {
				ids[i] = key.ID()
			}
		})
	}
	if programs.Wait(); len(slices.Compact(ids)) != 1 {
		t.Errorf("got %v", ids)
	}
}
