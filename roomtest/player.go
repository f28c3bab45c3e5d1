package roomtest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/identity"
)

// patience bounds the waits of this package's helpers.
const patience = time.Minute

// PlayerConfig describes a player and its machine.
type PlayerConfig struct {
	MachineConfig
	// On, if set, puts the player on this machine rather than a new one.
	On *Machine
	// Client is the player's configuration. The world replaces its Network, all but
	// TLS, and fills in Key and Servers if they are nil.
	Client client.Config
}

// Player is a client on a machine. Its helpers fail the test, so call them on
// the test's goroutine; the client's own methods return errors as usual.
type Player struct {
	*client.Client
	*Machine
	// Room is the room of the latest MustHost or MustJoin.
	Room *client.Room
	// Key is the player's identity, for starting it again after a crash.
	Key *identity.Key

	tb TB
}

// Player adds a player, who is in no room yet.
func (w *World) Player(config PlayerConfig) *Player {
	w.tb.Helper()
	machine, settings := config.On, config.Client
	if machine == nil {
		machine = w.Machine(config.MachineConfig)
	}
	settings.Network = machine.Network()
	settings.Network.TLS = config.Client.Network.TLS
	if settings.Servers == nil {
		for _, server := range w.Servers {
			settings.Servers = append(settings.Servers, server.URL)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if settings.Gossip != nil && settings.Key == nil {
		settings.Key = settings.Gossip.Key()
	} else if settings.Key == nil {
		var seed [32]byte
		_, _ = w.keys.Read(seed[:])
		settings.Key = identity.FromSeed(seed)
	}
	c, err := client.New(settings)
	if err != nil {
		w.tb.Fatalf("roomtest: %v", err)
	}
	player := &Player{Client: c, Machine: machine, Key: settings.Key, tb: w.tb}
	w.players = append(w.players, player)
	return player
}

// Room adds n default players and gathers them in one room. The first hosts.
func (w *World) Room(n int, config client.RoomConfig) []*Player {
	w.tb.Helper()
	players := make([]*Player, n)
	for i := range players {
		players[i] = w.Player(PlayerConfig{})
	}
	w.Gather(config, players...)
	return players
}

// Gather has the first player host and the rest join in turn. It returns when
// every link is up and everyone knows all the members, having read the
// PeerJoined events.
func (w *World) Gather(config client.RoomConfig, players ...*Player) {
	w.tb.Helper()
	if len(players) == 0 {
		w.tb.Fatalf("roomtest: a room needs a player to host it")
	}
	invite := players[0].MustHost(config).Invite()
	for _, player := range players[1:] {
		player.MustJoin(invite)
	}
	for i, player := range players {
		links := len(players) - 1
		if config.Star && i > 0 {
			links = 1
		}
		for range links {
			player.Await(client.PeerJoined)
		}
	}
	deadline := time.Now().Add(patience)
	for _, player := range players {
		for len(player.Room.Members()) < len(players) { // In a star no event tells of the roster.
			if time.Now().After(deadline) {
				player.fail(fmt.Errorf("sees %d of %d members", len(player.Room.Members()), len(players)))
			}
			time.Sleep(time.Millisecond)
		}
	}
}

// MustHost hosts a room, and keeps it as p.Room.
func (p *Player) MustHost(config client.RoomConfig) *client.Room {
	p.tb.Helper()
	return p.keep(p.Host(context.Background(), config))
}

// MustJoin joins a room, and keeps it as p.Room.
func (p *Player) MustJoin(inviteOrID string) *client.Room {
	p.tb.Helper()
	return p.keep(p.Join(context.Background(), inviteOrID))
}

func (p *Player) keep(room *client.Room, err error) *client.Room {
	p.tb.Helper()
	if err != nil {
		p.fail(err)
	}
	p.Room = room
	return room
}

// Await reads p.Room up to the next event of a kind, discarding
// those before it. It waits for at most a minute.
func (p *Player) Await(kind client.EventKind) client.Event {
	p.tb.Helper()
	if p.Room == nil {
		p.fail(errors.New("has no room to read: use MustHost or MustJoin, or set Room"))
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for {
		event, err := p.Room.Next(ctx)
		if err != nil {
			p.fail(fmt.Errorf("awaiting %s: %w", kind, err))
		}
		if event.Kind == kind {
			return event
		}
	}
}

func (p *Player) fail(err error) {
	p.tb.Helper()
	p.tb.Fatalf("roomtest: player %s: %v", p.ID().Short(), err)
}
