package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

// Limits.
const (
	// MaxPlayers, 64, bounds a room, its host included.
	MaxPlayers = wire.MaxPeers
	// MaxReliableBytes, 16 MiB, and MaxUnreliableBytes, 64 KiB, bound one message.
	// A plain peer takes what its description says, and at most 256 KiB.
	MaxReliableBytes   = link.MaxReliable
	MaxUnreliableBytes = link.MaxUnreliable
	// MaxMetadataBytes, 1 KiB, bounds the metadata of a player or a room.
	MaxMetadataBytes = membership.MaxMetadata

	maxNameBytes = 64
	defaultGrace = 15 * time.Second
)

// PeerID names a player by its public key.
type PeerID = identity.PeerID

// Config describes a Client. The zero Config can join by invite; hosting needs
// Servers or Gossip.
type Config struct {
	// Servers are signaling servers, in order of preference, as wss://host.
	Servers []string
	// Tokens holds host tokens for private servers, by the server's URL. Each goes
	// to that origin only. Guests need none.
	Tokens map[string]string
	// RenewToken, if set, is asked for a new token once a server has refused one
	// of Tokens, which is never sent again. A room asks once a minute at most. It
	// runs on its own goroutine, and must return soon after ctx ends.
	RenewToken func(ctx context.Context, server string, cause error) (token string, err error)
	// Gossip, if set, finds rooms beside the servers or without any. See package
	// gossip. The caller closes it, after the client.
	Gossip dialer.Gossip
	// Key is the player's identity. Nil means Gossip's key, or else a fresh one.
	Key *identity.Key

	// GameVersion keeps apart players whose games differ in it. At most 64 bytes.
	GameVersion string
	// Channels are added to Reliable and Unreliable, up to 16 in all. Everyone in
	// a room needs the same list.
	Channels []ChannelConfig
	// Metadata describes this player to the others, as with a name.
	Metadata []byte
	// Approve, if set, decides on each joiner of the rooms that this client
	// hosts. It runs on its own goroutine, and must return soon after ctx ends.
	// In an open room a plain joiner has no metadata. Members can change theirs later.
	Approve func(ctx context.Context, roomID string, joiner Member) bool
	// Ask, if set, is the host's live answer when a guest's permission is Ask. It
	// runs as Approve does. Without it, or after 30 s, the answer is no.
	Ask func(ctx context.Context, roomID string, guest Member, capability Capability) bool
	// Grace is how long an interrupted peer has to come back. Zero means 15 s.
	// A leased room gives up on its host sooner if the lease would run out.
	Grace time.Duration

	// ICE says how links may reach other players.
	ICE ICEConfig
	// Network holds the rules for every outbound connection.
	Network network.Config
	// Logger gets no secret. Nil logs nothing.
	Logger *slog.Logger
}

// ICEConfig says how links may reach other players. A browser uses only Servers
// and RelayOnly.
type ICEConfig struct {
	// Servers are the player's own STUN and TURN servers. They add to those of the
	// signaling server's token and of the invite. There are no built-in ones.
	Servers []ice.Server
	// RelayOnly hides this player's address from other players, behind TURN.
	RelayOnly bool
	// PortMin and PortMax bound the local UDP ports. A room takes one for each
	// address family, and one more while it uses TURN.
	PortMin, PortMax uint16
	// PublicAddr is this machine's public address, if its ports are forwarded unchanged.
	PublicAddr netip.Addr
	// Interfaces, if not empty, names the only network interfaces that links use.
	Interfaces []string
}

// RoomConfig describes a room. The zero RoomConfig is an invite-only mesh of up
// to 64 players.
type RoomConfig struct {
	// Open lets anyone with the room's id join, plain Signaling v1 clients
	// included. Its signaling is not sealed, so servers see players' addresses.
	Open bool
	// Listed makes the room open, and offers it to Rooms and QuickMatch. It needs Gossip.
	Listed bool
	// Track names the map or mode in the listing. At most 64 bytes.
	Track string
	// ID is the room's id, a version 4 UUID. Empty means a random one.
	ID string
	// MaxPlayers counts the host, and is from 2 to 64. Zero means 64.
	MaxPlayers int
	// Star links members to the host alone, so they do not see each other's
	// events or messages. Otherwise everyone links to everyone.
	Star bool
	// Metadata describes the room to its members.
	Metadata []byte
	// Policy limits all guests, as Room.SetPolicy does.
	Policy Permissions
}

func invalidConfig(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalidConfig, fmt.Sprintf(format, args...))
}

func checkMetadata(metadata []byte) error {
	if len(metadata) > MaxMetadataBytes {
		return fmt.Errorf("%w: metadata has %d bytes, and the limit is %d", ErrTooLarge, len(metadata), MaxMetadataBytes)
	}
	return nil
}

func validName(name string) bool { return len(name) <= maxNameBytes && utf8.ValidString(name) }

// validSpan also catches a number that was meant as seconds.
func validSpan(span time.Duration) bool { return span == 0 || span >= time.Millisecond }

// settle validates c, fills in its defaults and unshares its slices.
func (c Config) settle() (Config, error) {
	switch {
	case len(c.Servers) > invite.MaxRoutes:
		return c, invalidConfig("Servers has more than %d entries", invite.MaxRoutes)
	case !validName(c.GameVersion):
		return c, invalidConfig("GameVersion must be UTF-8 of at most %d bytes", maxNameBytes)
	case !validSpan(c.Grace):
		return c, invalidConfig("Grace is %v, and must be zero or at least 1 ms", c.Grace)
	case c.ICE.PortMin > c.ICE.PortMax || c.ICE.PortMin == 0 && c.ICE.PortMax > 0:
		return c, invalidConfig("ICE ports %d to %d are not a range", c.ICE.PortMin, c.ICE.PortMax)
	case c.Gossip != nil && c.Key != nil && c.Key.ID() != c.Gossip.Key().ID():
		return c, invalidConfig("Key differs from the gossip node's; leave it nil")
	case c.Gossip != nil:
		c.Key = c.Gossip.Key()
	case c.Key == nil:
		c.Key = identity.Generate()
	}
	c.Grace = cmp.Or(c.Grace, defaultGrace)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Metadata, c.ICE.Servers, c.ICE.Interfaces = slices.Clone(c.Metadata), slices.Clone(c.ICE.Servers), slices.Clone(c.ICE.Interfaces)
	c.ICE.PublicAddr = c.ICE.PublicAddr.Unmap()
	_, err := ice.NewSnapshot(ice.Sources{Player: c.ICE.Servers})
	return c, errors.Join(err, checkMetadata(c.Metadata))
}
