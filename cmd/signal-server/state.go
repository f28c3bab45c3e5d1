package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/roomlink/roomlink/cmd/signal-server/internal/statedir"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/server"
)

// stateDir returns the server's one directory, which --private names too.
func (e *environment) stateDir(flag, private string) string {
	dir := cmp.Or(paste.Trim(flag), paste.Trim(e.get("STATE_DIR")))
	if dir != "" && private != "" && filepath.Clean(dir) != filepath.Clean(private) {
		e.reject("--private", private, fmt.Sprintf("the directory of --state or STATE_DIR, %q", dir))
	}
	dir = cmp.Or(dir, private)
	if info, err := os.Stat(dir); err == nil && !info.IsDir() || errors.Is(err, syscall.ENOTDIR) {
		e.reject("--state or --private", dir, "a directory, not a file")
	}
	return dir
}

// openState makes what the directory lacks, and the server private if it is to be.
func (p *process) openState(ctx context.Context) (err error) {
	if p.stateDir == "" {
		return nil
	}
	var secrets statedir.Secrets
	if p.dir, secrets, err = statedir.Create(context.WithoutCancel(ctx), p.stateDir); err != nil {
		return fmt.Errorf("the directory of --state or --private: %w", err)
	}
	if p.login = ownerLogin(secrets.OwnerToken); p.private.dir != "" {
		p.server.Private = &server.Private{
			Tokens: p.dir, CookieSecret: []byte(secrets.Cookie), Login: p.login,
			Origins: p.private.origins, Managed: p.private.managed,
		}
		p.server.Logger.Info("server is private", "managed", p.private.managed, "ownerTokenFile", filepath.Join(p.stateDir, statedir.OwnerTokenFile))
	}
	return nil
}
