package identity

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ErrInvalidKeyFile reports a file that holds no usable key. The error's text
// says what it holds instead, and never quotes it.
var ErrInvalidKeyFile = errors.New("not an Ed25519 private key in PKCS#8 PEM")

const (
	pemType         = "PRIVATE KEY"
	maxKeyFileBytes = 64 << 10
)

// Load reads a key that Save or "openssl genpkey -algorithm ed25519" wrote.
// Line endings, a UTF-8 byte order mark, indentation and blank lines make no
// difference. A missing file gives fs.ErrNotExist.
func Load(path string) (*Key, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("load key: %w", err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxKeyFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("load key: %w", err)
	}
	key, err := parseKeyFile(data)
	if err != nil {
		return nil, fmt.Errorf("load key %s: %w: %w", path, ErrInvalidKeyFile, err)
	}
	return key, nil
}

// LoadOrCreate is Load, but first saves a fresh key if there is no file. Programs
// that start together get the same key. The file's directory must exist.
func LoadOrCreate(path string) (*Key, error) {
	if key, err := Load(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := Generate().Save(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return Load(path)
}

// Save writes the key to a new file, as PKCS#8 PEM with mode 0600. The file
// appears whole or not at all. If path exists, it is left alone and the error
// matches fs.ErrExist. The file system must support hard links.
func (k *Key) Save(path string) error {
	der, err := x509.MarshalPKCS8PrivateKey(k.private())
	if err == nil {
		err = writeNew(path, pem.EncodeToMemory(&pem.Block{Type: pemType, Bytes: der}))
	}
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause // Name the caller's file, not the temporary one.
	}
	return &fs.PathError{Op: "save key", Path: path, Err: err}
}

func writeNew(path string, data []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".key-*") // Its mode is 0600.
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Link(temp.Name(), path) // Unlike a rename, it refuses to replace.
}

func parseKeyFile(data []byte) (*Key, error) {
	if len(data) > maxKeyFileBytes {
		return nil, errors.New("the file is over 64 KiB")
	}
	text := tidyLines(string(data))
	block, rest := pem.Decode([]byte(text))
	switch {
	case block == nil:
		return nil, describeText(text)
	case bytes.Contains(rest, []byte("-----BEGIN")):
		return nil, errors.New("the file holds several PEM blocks; keep only the key")
	case block.Type != pemType:
		return nil, describeBlock(block.Type)
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // Its errors can quote the key.
	switch key := parsed.(type) {
	case ed25519.PrivateKey:
		return FromSeed([ed25519.SeedSize]byte(key.Seed())), nil
	case *rsa.PrivateKey:
		return nil, errors.New("it is an RSA key")
	case *ecdsa.PrivateKey:
		return nil, errors.New("it is an ECDSA key")
	case *ecdh.PrivateKey:
		return nil, errors.New("it is an X25519 key, which cannot sign")
	default:
		return nil, errors.New("the key is damaged or of an unknown algorithm")
	}
}

// tidyLines undoes what editors and pasting do to a PEM file.
func tidyLines(text string) string {
	lines := strings.FieldsFunc(strings.TrimPrefix(text, "\uFEFF"), func(r rune) bool { return r == '\r' || r == '\n' })
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func describeText(text string) error {
	switch {
	case text == "":
		return errors.New("the file is empty")
	case strings.Contains(text, "\x00"):
		return errors.New("the file is UTF-16 or binary; save it as UTF-8 text")
	case strings.HasPrefix(text, "ssh-"):
		return errors.New("it is an OpenSSH public key")
	case strings.HasPrefix(text, "z6Mk"):
		return errors.New("it is a peer id, which is only the public key")
	case strings.Contains(text, "-----BEGIN"):
		return errors.New("the PEM block is cut short, damaged or has lost its line breaks")
	default:
		return errors.New("the file has no -----BEGIN PRIVATE KEY----- line")
	}
}

func describeBlock(kind string) error {
	switch kind {
	case "PUBLIC KEY", "RSA PUBLIC KEY":
		return errors.New("it is a public key")
	case "CERTIFICATE":
		return errors.New("it is a certificate")
	case "ENCRYPTED PRIVATE KEY":
		return errors.New("it is encrypted; decrypt it with openssl pkey")
	case "OPENSSH PRIVATE KEY":
		return errors.New("it is an OpenSSH key")
	case "RSA PRIVATE KEY":
		return errors.New("it is an RSA key")
	case "EC PRIVATE KEY":
		return errors.New("it is an ECDSA key")
	default:
		return errors.New("its PEM block is not labelled PRIVATE KEY")
	}
}
