// Package statedir keeps a server's tokens, bans and secrets in a directory,
// which any number of processes may share.
package statedir

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/server"
)

// The files of a directory.
const (
	TokensFile       = "tokens.json"
	BansFile         = "bans.json"
	OwnerTokenFile   = "owner-token"
	CookieSecretFile = "cookie-secret"
	lockFile         = "lock"
)

const (
	minSecretBytes = 32
	lockTimeout    = 5 * time.Second
	lockPoll       = 5 * time.Millisecond
)

// Dir is a server.TokenStore. It is safe for concurrent use.
type Dir struct {
	path   string
	tokens cached[server.Token]
	bans   cached[Ban]
}

// Secrets are what a directory holds beside its tokens.
type Secrets struct{ OwnerToken, Cookie string }

// Open opens a directory that a server has set up.
func Open(path string) (*Dir, error) {
	d := &Dir{path: path}
	if _, err := d.Tokens(); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no %s: name the directory of a server that has started with --state or --private", path, TokensFile)
	} else if err != nil {
		return nil, err
	}
	return d, nil
}

// Create opens a directory, and makes what it lacks. It changes no file that exists.
func Create(ctx context.Context, path string) (*Dir, Secrets, error) {
	d, secrets := &Dir{path: path}, Secrets{}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, secrets, err
	}
	err := d.locked(ctx, func() error {
		_, err := d.Tokens()
		if errors.Is(err, fs.ErrNotExist) {
			err = d.saveTokens(nil)
		}
		if err == nil {
			if _, err = d.Bans(); errors.Is(err, fs.ErrNotExist) {
				err = d.saveBans(nil)
			}
		}
		if err == nil {
			secrets.OwnerToken, err = d.secret(OwnerTokenFile, "rlo_")
		}
		if err == nil {
			secrets.Cookie, err = d.secret(CookieSecretFile, "")
		}
		return err
	})
	return d, secrets, err
}

// OwnerToken reads the owner's token from a directory that a server has set up.
func OwnerToken(path string) (string, error) {
	if _, err := Open(path); err != nil {
		return "", err
	}
	data, err := os.ReadFile(filepath.Join(path, OwnerTokenFile))
	return paste.Trim(string(data)), err
}

func (d *Dir) secret(name, prefix string) (string, error) {
	path := filepath.Join(d.path, name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data = []byte(prefix + strings.ToLower(rand.Text()+rand.Text()) + "\n")
		err = d.replace(name, data)
	}
	secret := paste.Trim(string(data))
	if err == nil && len(secret) < minSecretBytes {
		err = fmt.Errorf("%s has under %d characters: restore it, or delete it to have a new one made", path, minSecretBytes)
	}
	return secret, err
}

// locked keeps other writers out, in this process and in others.
func (d *Dir) locked(ctx context.Context, work func() error) error {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	lock := flock.New(filepath.Join(d.path, lockFile))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return fmt.Errorf("lock %s: %w", d.path, err)
	}
	return errors.Join(work(), lock.Unlock())
}

func replaceJSON[T any](d *Dir, name string, value T) error {
	data, err := json.Marshal(value, jsontext.WithIndent("\t"))
	if err != nil {
		return err
	}
	return d.replace(name, append(data, '\n'))
}

// replace writes a file so that a crash leaves either the old one or the new.
func (d *Dir) replace(name string, data []byte) error {
	path := filepath.Join(d.path, name)
	temp, err := os.CreateTemp(d.path, "."+name+"-*") // Its mode is 0600.
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	_, err = temp.Write(data)
	if err := errors.Join(err, keepOwner(temp, path), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return err
	}
	return syncDir(d.path)
}
