package dialer

import (
	"context"
	"iter"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
)

// Gossip is a node on a GossipSub network. *gossip.Node implements it; the
// interface keeps libp2p out of programs that do not use one.
type Gossip interface {
	// Key returns the key that the node signs with.
	Key() *identity.Key
	// Addrs returns multiaddrs through which a newcomer reaches this node's
	// network, for invites.
	Addrs() []string
	// Peers counts the nodes that this one is connected to.
	Peers() int
	// Private reports whether every peer of the node is on a loopback or private
	// address. Only then may an announced server be private too.
	Private() bool
	// Join subscribes to a scope without blocking. The node also keeps
	// connected to bootstrap, until the topic is closed.
	Join(scope session.Scope, bootstrap []string) (Topic, error)
	// Rooms returns the public rooms that are announced now. On a node that has
	// just started, it first waits to hear from a peer.
	Rooms(ctx context.Context) ([]Announcement, error)
	// WatchRooms yields the public rooms, and again after each change.
	WatchRooms(ctx context.Context) iter.Seq[[]Announcement]
}

// Topic is one scope on a gossip network. While this peer announces the room,
// its roster is this peer and those who publish their presence with it.
type Topic interface {
	session.Transport
	// Announcements yields the verified announcements of this room, one for
	// each host that claims it: those already known, then each one published.
	Announcements() <-chan Announcement
	// Announced returns host's announcement of this room, while its lease lasts.
	Announced(host identity.PeerID) (Announcement, bool)
	// Announce publishes the room, and repeats the latest value until Close,
	// which publishes the room's close. Room and Host are filled in.
	Announce(Announcement) error
	// Attend publishes this peer's presence with host, and repeats it until
	// Close, which publishes its departure.
	Attend(host identity.PeerID) error
	// Probe checks, without blocking, that the node's connections still work. Dead
	// ones are redialed at once.
	Probe()
	// Err is nil while the node is on its network, and otherwise says why it is not.
	Err() error
}

// RoomState is the stage that an announced room is in.
type RoomState string

// The stages that the protocol knows.
const (
	Waiting    RoomState = "waiting"
	Preloading RoomState = "preloading"
	Racing     RoomState = "racing"
	Settling   RoomState = "settling"
	Closed     RoomState = "closed"
)

// Announcement is what a host says about its room. The signature proves who
// said it, and no more: treat the text as a stranger's.
type Announcement struct {
	Room session.RoomID
	Host identity.PeerID
	// Endpoint is the URL of the host's signaling server, or empty.
	Endpoint string
	// GossipSignaling says that the host listens on the room's topic.
	GossipSignaling bool
	// GameVersion is at most 64 characters, and may be empty.
	GameVersion string
	// Track names the map or mode, and may be empty.
	Track string
	// Players of the MaxPlayers seats are taken. Zero MaxPlayers announces the most
	// that the network allows.
	Players    int
	MaxPlayers int
	// Public rooms are listed.
	Public bool
	// InviteOnly rooms are announced as password-protected, and never listed.
	InviteOnly bool
	// QuickMatch rooms take players whom quick match sends.
	QuickMatch bool
	// State is announced as Waiting if it is empty.
	State RoomState
	// Rating is the players' skill, in thousandths.
	Rating int64
	// StartsAt is when play begins, or zero.
	StartsAt time.Time
}
