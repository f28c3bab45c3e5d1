package main

import (
	"context"
	"slices"
	"time"

	"github.com/roomlink/roomlink/cmd/signal-server/internal/statedir"
	"github.com/roomlink/roomlink/server"
)

// followInterval is how soon a server follows a token or ban command, or a ban's end.
const followInterval = time.Second

// followers returns what keeps the handler up to date. The bans are in force when it returns.
func (p *process) followers() (followers []func(context.Context)) {
	if p.dir != nil {
		bans := &banFollower{process: p}
		bans.update()
		followers = append(followers, func(ctx context.Context) { every(ctx, followInterval, bans.update) })
	}
	if p.server.Private != nil {
		followers = append(followers, p.followTokens)
	}
	if p.shardCheck != nil {
		followers = append(followers, p.followProxy)
	}
	return followers
}

// followTokens has the handler check its tokens again whenever their file changes.
func (p *process) followTokens(ctx context.Context) {
	var last []server.Token
	every(ctx, followInterval, func() {
		// The handler logs a failure when it next needs a token.
		if tokens, err := p.dir.Tokens(); err == nil && !slices.Equal(tokens, last) {
			last = tokens
			p.handler.RecheckTokens()
		}
	})
}

// banFollower keeps a process's bans those of its directory.
type banFollower struct {
	*process
	applied []statedir.Ban
	failing bool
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
