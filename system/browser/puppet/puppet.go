// Package puppet is a player that a test commands. The same code runs natively
// and in a page, so a scenario can put either in any role.
package puppet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/network"
)

const patience = time.Minute

// Op names a command.
type Op string

// The commands. Start comes first, and Host or Join before the rest.
const (
	Start   Op = "start"
	Host    Op = "host"
	Join    Op = "join"
	Send    Op = "send"
	Say     Op = "say"
	Next    Op = "next"
	Peers   Op = "peers"
	Mint    Op = "mint"
	Restart Op = "restart"
	Leave   Op = "leave"
	Close   Op = "close"
)

// Settings is the part of a client.Config that tests vary.
type Settings struct {
	Servers   []string
	Tokens    map[string]string
	Seed      byte // of the key
	RelayOnly bool
	Grace     time.Duration
	Plaintext bool // to public addresses
}

// Command is one call. Its Op says which fields count.
type Command struct {
	Op       Op
	Settings Settings
	Open     bool
	Invite   string
	Peer     client.PeerID
	Channel  client.Channel
	// Sizes has a message to broadcast for each entry. See Payload.
	Sizes []int
	// Text is what Say broadcasts.
	Text string
	// Timeout, if set, replaces the usual minute.
	Timeout time.Duration
}

// Reply is a command's result.
type Reply struct {
	Err string
	// Is names the client's errors that Err matches.
	Is            []string
	Took          time.Duration
	Invite, Short string
	Event         Event
	Peers         []Peer
	Goroutines    int
}

// Event is a client.Event, with a checksum in place of its data.
type Event struct {
	Kind    client.EventKind
	Peer    client.PeerID
	Channel client.Channel
	Cause   client.Cause
	Size    int
	Sum     uint32
}

// Peer is part of a client.Peer.
type Peer struct {
	ID    client.PeerID
	Plain bool
	Path  client.Path
	RTT   time.Duration
	// Remote is the peer's description, with the candidates that have been taken.
	Remote string
}

// Payload returns the message of a size.
func Payload(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// Key returns the key of a seed.
func Key(seed byte) *identity.Key { return identity.FromSeed([32]byte{seed}) }

var knownErrors = map[string]error{
	"ErrRateLimited": client.ErrRateLimited, "ErrClock": client.ErrClock, "ErrPlaintext": client.ErrPlaintext,
	"ErrServerUnreachable": client.ErrServerUnreachable,
	"ErrTokenRequired":     client.ErrTokenRequired, "ErrTokenRefused": client.ErrTokenRefused,
	"ErrOriginRefused": client.ErrOriginRefused,
}

// Puppet takes one command at a time.
type Puppet struct {
	Network network.Config
	client  *client.Client
	room    *client.Room
}

// Do carries out a command.
func (p *Puppet) Do(command Command) (reply Reply) {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(command.Timeout, patience))
	defer cancel()
	began := time.Now()
	if err := p.do(ctx, command, &reply); err != nil {
		reply.Err = err.Error()
		for name, known := range knownErrors {
			if errors.Is(err, known) {
				reply.Is = append(reply.Is, name)
			}
		}
	}
	reply.Took, reply.Goroutines = time.Since(began), runtime.NumGoroutine()
	return reply
}

func (p *Puppet) do(ctx context.Context, command Command, reply *Reply) (err error) {
	switch command.Op {
	case Start:
		settings := command.Settings
		p.Network.AllowPublicPlaintext = settings.Plaintext
		p.client, err = client.New(client.Config{
			Servers: settings.Servers, Tokens: settings.Tokens, Key: Key(settings.Seed), Grace: settings.Grace,
			ICE: client.ICEConfig{RelayOnly: settings.RelayOnly}, Network: p.Network,
		})
	case Host:
		if p.room, err = p.client.Host(ctx, client.RoomConfig{Open: command.Open}); err == nil {
			reply.Invite = p.room.Invite()
		}
	case Join:
		p.room, err = p.client.Join(ctx, command.Invite)
	case Send:
		for _, size := range command.Sizes {
			for _, peer := range p.room.Peers() {
				err = errors.Join(err, p.room.SendWait(ctx, peer.ID, command.Channel, Payload(size)))
			}
		}
	case Say:
		err = p.room.Broadcast(command.Channel, []byte(command.Text))
	case Next:
		var event client.Event
		event, err = p.room.Next(ctx)
		reply.Event = Event{event.Kind, event.Peer, event.Channel, event.Cause, len(event.Data), crc32.ChecksumIEEE(event.Data)}
	case Peers:
		for _, peer := range p.room.Peers() {
			reply.Peers = append(reply.Peers, Peer{peer.ID, peer.Plain, peer.Path, peer.RTT, peer.Connection.RemoteDescription().SDP})
		}
	case Mint:
		var code client.Code
		code, err = p.room.MintCode(client.CodeConfig{Short: true, Ceilings: client.Permissions{client.Play: client.Allow}})
		reply.Invite, reply.Short = code.Invite, code.Short
	case Restart:
		err = p.room.RestartICE(command.Peer)
	case Leave:
		err = p.room.Leave(ctx)
	case Close:
		err = p.client.Close()
	default:
		err = fmt.Errorf("no such command: %q", command.Op)
	}
	return err
}
