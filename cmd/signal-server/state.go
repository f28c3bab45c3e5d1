package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/roomlink/roomlink/cmd/signal-server/internal/tokendir"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/server"
)

// banInterval is how soon a server follows a ban command, or a ban's end.
const banInterval = time.Second

var errNoState = errors.New("name the server's directory with --state DIR, STATE_DIR or --private DIR")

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
	var secrets tokendir.Secrets
	if p.dir, secrets, err = tokendir.Create(context.WithoutCancel(ctx), p.stateDir); err != nil {
		return fmt.Errorf("the directory of --state or --private: %w", err)
	}
	if p.login = ownerLogin(secrets.OwnerToken); p.private.dir != "" {
		p.server.Private = &server.Private{
			Tokens: p.dir, CookieSecret: []byte(secrets.Cookie), Login: p.login,
			Origins: p.private.origins, Managed: p.private.managed,
		}
		p.server.Logger.Info("server is private", "managed", p.private.managed, "ownerTokenFile", filepath.Join(p.stateDir, tokendir.OwnerTokenFile))
	}
	return nil
}

// banFollower keeps a process's bans those of its directory.
type banFollower struct {
	*process
	applied []tokendir.Ban
	failing bool
}

func (f *banFollower) run(ctx context.Context) {
	every(ctx, banInterval, f.update)
}

func (f *banFollower) update() {
	current, err := f.dir.Bans()
	if err != nil && !f.failing {
		f.server.Logger.Error("keeping the last bans", "error", err)
	}
	if f.failing = err != nil; f.failing || slices.Equal(current, f.applied) {
		return
	}
	var bans server.Bans
	for _, ban := range current {
		if ban.Room != "" {
			bans.Rooms = append(bans.Rooms, ban.Room)
		} else {
			bans.Addresses = append(bans.Addresses, ban.Address)
		}
	}
	f.applied = current
	if f.handler.SetBans(bans); f.relay != nil {
		f.relay.Ban(f.handler.Banned)
	}
	f.server.Logger.Info("bans are in force", "addresses", len(bans.Addresses), "rooms", len(bans.Rooms))
}

// every does work at intervals, until ctx ends.
func every(ctx context.Context, interval time.Duration, work func()) {
	for ticks := time.Tick(interval); ; work() {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}
