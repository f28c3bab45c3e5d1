package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/roomlink/roomlink/client/internal/credential"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
	"github.com/roomlink/roomlink/internal/netguard"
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
	guard        netguard.Guard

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
	c := &Client{config: config, guard: netguard.New(config.Network), rooms: map[session.Scope]*Room{}}
	if c.channels, err = channelTable(config.Channels); err != nil {
		return nil, err
	}
	if c.servers, err = parseServers(config.Servers); err != nil {
		return nil, err
	}
	c.capabilities = channelCapabilities(config.Channels)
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
