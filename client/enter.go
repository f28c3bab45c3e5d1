package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/membership"
	"github.com/roomlink/roomlink/internal/paste"
)

// maxHostsTried bounds a Join in which one host after another leaves.
const maxHostsTried = 3

// Host opens a room, and returns once others can join it by its Invite. If ctx
// has no deadline, it gives up after 10 s.
func (c *Client) Host(ctx context.Context, config RoomConfig) (*Room, error) {
	return c.host(ctx, config, nil)
}

func (c *Client) host(ctx context.Context, config RoomConfig, pending *Pending) (*Room, error) {
	target := invite.Invite{Room: session.NewRoomID(), Host: c.ID()}
	if paste.Trim(config.ID) != "" {
		given, err := invite.Parse(config.ID)
		if target.Room = given.Room; err != nil || !given.Open() {
			return nil, invalidConfig("a room id is a version 4 UUID, such as %s", session.NewRoomID())
		}
	}
	rules := membership.Rules{
		Seats: cmp.Or(config.MaxPlayers, MaxPlayers), Star: config.Star,
		Approval: c.config.Approve != nil, Listed: config.Listed, Track: config.Track,
	}
	switch err := checkMetadata(config.Metadata); {
	case err != nil:
		return nil, err
	case rules.Seats < 2 || rules.Seats > MaxPlayers:
		return nil, invalidConfig("MaxPlayers is %d, and must be from 2 to %d", rules.Seats, MaxPlayers)
	case config.Policy.Validate() != nil:
		return nil, invalidConfig("Policy: %v", config.Policy.Validate())
	case !validName(config.Track):
		return nil, invalidConfig("Track must be UTF-8 of at most %d bytes", maxNameBytes)
	case config.Listed && c.config.Gossip == nil:
		return nil, invalidConfig("a Listed room needs Config.Gossip")
	}
	var codes []membership.Access
	if !config.Open && !config.Listed {
		target.Code = invite.NewCode()
		codes = append(codes, membership.Access{Code: target.Code})
	}
	return c.enter(ctx, target.Room.Scope(), target, pending, func(k *core) error {
		return k.beginHosting(rules, config, codes)
	})
}

// Join enters a room by its invite, by a short code that one of the client's
// servers knows, or an open room by its id. The text may be as a person pasted
// it. An invite's servers are used for that room alone, ahead of the client's own.
//
// Join returns once the host is linked, and its PeerJoined is the room's first
// event. It looks for the room until ctx's deadline, or for 10 s if there is
// none, so the joiner may start before the host. Linking may take 15 s more,
// and the host's approval 30.
func (c *Client) Join(ctx context.Context, inviteOrID string) (*Room, error) {
	return c.join(ctx, inviteOrID, nil)
}

func (c *Client) join(ctx context.Context, text string, pending *Pending) (*Room, error) {
	target, err := c.readInvite(ctx, text)
	if err != nil {
		return nil, err
	}
	if _, err := ice.NewSnapshot(ice.Sources{Invite: target.STUN}); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidInvite, err)
	}
	if len(target.Servers)+len(c.servers) == 0 && len(target.Bootstrap) > 0 && c.config.Gossip == nil {
		return nil, fmt.Errorf("%w (this invite leads only through gossip)", ErrNoRoute)
	}
	for hosts := 1; ; hosts++ {
		room, err := c.enter(ctx, target.Room.Scope(), target, pending, (*core).beginJoining)
		if !errors.Is(err, errHostLeaving) || hosts == maxHostsTried {
			return room, err
		}
	}
}

// readInvite parses an invite or a room id, or looks up a short code.
func (c *Client) readInvite(ctx context.Context, text string) (invite.Invite, error) {
	short, ok := invite.ParseShort(text)
	if !ok {
		return invite.Parse(text)
	}
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(searchTimeout)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	text, err := c.keyring.Resolve(ctx, short, c.servers, c.config.Network)
	switch {
	case c.life.Err() != nil:
		return invite.Invite{}, closedError{}
	case err != nil && ctx.Err() != nil:
		return invite.Invite{}, fmt.Errorf("%w (%w)", err, ctx.Err())
	case err != nil:
		return invite.Invite{}, err
	}
	return invite.Parse(text)
}

// enter runs a room until it is ready or has failed.
func (c *Client) enter(ctx context.Context, scope session.Scope, target invite.Invite, pending *Pending, begin func(*core) error) (*Room, error) {
	invited, err := parseServers(target.Servers)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	k := newCore(c, scope, target, append(invited, c.servers...))
	_, k.callerHasDeadline = ctx.Deadline()
	room := k.room
	room.attempt = ctx.Done()
	c.awaitEnd(ctx, scope)
	if err := c.launch(k, begin); err != nil {
		room.end()
		return nil, err
	}
	pending.watch(room)
	select {
	case <-room.ready:
		return room, nil
	case <-ctx.Done():
		_ = room.do(func(k *core) error { k.abandon(ctx.Err()); return nil })
	case <-room.done:
	}
	select {
	case <-room.ready:
		return room, nil
	case <-room.done:
	}
	if isClosed(room.ready) { // It ended at once, which its events tell.
		return room, nil
	}
	return nil, k.failure
}

// launch starts a room's goroutine.
func (c *Client) launch(k *core, begin func(*core) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	scope := k.room.scope
	switch {
	case c.life.Err() != nil:
		return closedError{}
	case c.rooms[scope] != nil:
		return ErrInRoom
	}
	c.rooms[scope] = k.room
	c.workers.Go(func() {
		k.run(begin)
		c.mu.Lock()
		delete(c.rooms, scope)
		c.mu.Unlock()
		close(k.room.done)
	})
	return nil
}

// ending reports whether the room is closing, or about to because its attempt was given up.
func (r *Room) ending() bool {
	abandoned := isClosed(r.attempt) && !isClosed(r.ready)
	return abandoned || r.life.Err() != nil || r.view.Load().closed != nil
}

// awaitEnd lets a stay in scope that is ending finish, so that the next can start.
func (c *Client) awaitEnd(ctx context.Context, scope session.Scope) {
	c.mu.Lock()
	last := c.rooms[scope]
	c.mu.Unlock()
	if last != nil && last.ending() {
		select {
		case <-last.done:
		case <-ctx.Done():
		}
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
