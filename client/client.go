package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/internal/credential"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
	"github.com/roomlink/roomlink/internal/paste"
)

// Client is one player. It may be in several rooms at once.
type Client struct {
	config       Config
	servers      []session.Server
	keyring      *credential.Keyring
	channels     []link.Channel
	capabilities []membership.Capability // by channel
	digest       []byte
	certificates link.Certificates

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex
	rooms map[session.Scope]*Room
}

// New checks config and returns a client. It opens no connection.
func New(config Config) (*Client, error) {
	config, err := config.settle()
	if err != nil {
		return nil, err
	}
	c := &Client{config: config, rooms: map[session.Scope]*Room{}}
	if c.channels, err = channelTable(config.Channels); err != nil {
		return nil, err
	}
	if c.servers, err = parseServers(config.Servers); err != nil {
		return nil, err
	}
	c.capabilities = []membership.Capability{membership.Capability(Play), membership.Capability(Play)}
	for _, channel := range config.Channels {
		c.capabilities = append(c.capabilities, membership.Capability(cmp.Or(string(channel.Capability), string(channel.Label))))
	}
	if c.keyring, err = credential.NewKeyring(c.servers, config.Tokens, config.RenewToken); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidConfig, err)
	}
	c.digest = link.Digest(c.channels)
	c.life, c.end = context.WithCancel(context.Background())
	c.wakeWithPage()
	return c, nil
}

func parseServers(texts []string) ([]session.Server, error) {
	servers := make([]session.Server, len(texts))
	for i, text := range texts {
		var err error
		if servers[i], err = session.ParseServer(text); err != nil {
			return nil, fmt.Errorf("server %d: %w", i+1, err)
		}
	}
	return servers, nil
}

// ID returns this player's peer id.
func (c *Client) ID() PeerID { return c.config.Key.ID() }

// Host opens a room, and returns once others can join it by its Invite. If ctx
// has no deadline, it gives up after 10 s.
func (c *Client) Host(ctx context.Context, config RoomConfig) (*Room, error) {
	return c.host(ctx, config, nil)
}

func (c *Client) host(ctx context.Context, config RoomConfig, pending *Pending) (*Room, error) {
	ticket := invite.Invite{Room: session.NewRoomID(), Host: c.ID()}
	if paste.Trim(config.ID) != "" {
		given, err := invite.Parse(config.ID)
		if ticket.Room = given.Room; err != nil || !given.Open() {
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
		ticket.Code = invite.NewCode()
		codes = append(codes, membership.Access{Code: ticket.Code})
	}
	return c.enter(ctx, ticket.Room.Scope(), ticket, pending, func(k *core) error {
		return k.beginHosting(rules, config, codes)
	})
}

// Join enters a room by its invite, by a short code that one of the client's
// servers knows, or an open room by its id. The text may be as a person pasted
// it. An invite's servers are used for that room alone,
// ahead of the client's own.
//
// Join returns once the host is linked, and its PeerJoined is the room's first
// event. It looks for the room until ctx's deadline, or for 10 s if there is
// none, so the joiner may start before the host. Linking may take 15 s more,
// and the host's approval 30.
func (c *Client) Join(ctx context.Context, inviteOrID string) (*Room, error) {
	return c.join(ctx, inviteOrID, nil)
}

func (c *Client) join(ctx context.Context, text string, pending *Pending) (*Room, error) {
	ticket, err := c.readInvite(ctx, text)
	if err != nil {
		return nil, err
	}
	if _, err := ice.NewSnapshot(ice.Sources{Invite: ticket.STUN}); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidInvite, err)
	}
	if len(ticket.Servers)+len(c.servers) == 0 && len(ticket.Bootstrap) > 0 && c.config.Gossip == nil {
		return nil, fmt.Errorf("%w (this invite leads only through gossip)", ErrNoRoute)
	}
	return c.enter(ctx, ticket.Room.Scope(), ticket, pending, (*core).beginJoining)
}

// enter runs a room until it is ready or has failed.
func (c *Client) enter(ctx context.Context, scope session.Scope, ticket invite.Invite, pending *Pending, begin func(*core) error) (*Room, error) {
	invited, err := parseServers(ticket.Servers)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	k := newCore(c, scope, ticket, append(invited, c.servers...))
	_, k.callerHasDeadline = ctx.Deadline()
	room := k.room
	room.attempt = ctx.Done()
	c.awaitEnd(ctx, scope)
	c.mu.Lock()
	if err = c.life.Err(); err != nil {
		err = closedError{}
	} else if c.rooms[scope] != nil {
		err = ErrInRoom
	} else {
		c.rooms[scope] = room
		c.workers.Go(func() {
			k.run(begin)
			c.mu.Lock()
			delete(c.rooms, scope)
			c.mu.Unlock()
			close(room.done)
		})
	}
	c.mu.Unlock()
	if err != nil {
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

// awaitEnd lets a stay in scope that is ending finish, so that the next can start.
func (c *Client) awaitEnd(ctx context.Context, scope session.Scope) {
	c.mu.Lock()
	last := c.rooms[scope]
	c.mu.Unlock()
	if last != nil && (last.view.Load().closed != nil || last.dismissed.Err() != nil || isClosed(last.attempt) && !isClosed(last.ready)) {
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

// Wake says that the program is back in the foreground, or that the network has
// changed. Every room checks its signaling, and seeks it anew if it is lost.
// In a browser the client calls it by itself.
func (c *Client) Wake() {
	c.mu.Lock()
	rooms := slices.Collect(maps.Values(c.rooms))
	c.mu.Unlock()
	for _, room := range rooms {
		_ = room.do(func(k *core) error { k.dialer.Wake(); return nil })
	}
}

// Close closes every room, as Room.Close does, and ends every join in progress.
// It returns when all of the client's goroutines and sockets are gone.
func (c *Client) Close() error {
	c.mu.Lock()
	rooms := slices.Collect(maps.Values(c.rooms))
	c.end()
	c.mu.Unlock()
	c.workers.Wait()
	var unsent []error
	for _, room := range rooms {
		unsent = append(unsent, room.unsent.orNil())
	}
	return errors.Join(unsent...)
}
