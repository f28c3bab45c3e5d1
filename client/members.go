package client

import (
	"slices"
	"time"

	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/internal/membership"
)

// NoSeat is a spectator's seat.
const NoSeat = membership.NoSeat

// Member is a player in a room.
type Member struct {
	ID PeerID
	// Seat counts from 0, is the same for every member, and stays until the player
	// leaves. A plain host knows no seats, so its room has only 0 and 1.
	Seat     int
	Metadata []byte
	// Guest says that it came with a restricted code, and links to the host alone.
	Guest bool
	// Code is the ID of the minted code that it came with, or zero if it used none.
	Code CodeID
}

func publicMember(m membership.Member) Member {
	return Member{ID: m.ID, Seat: m.Seat, Metadata: slices.Clone(m.Metadata), Guest: m.Guest, Code: CodeID(m.Code)}
}

// Members returns everyone whom the host has admitted, linked or not, this
// player included, in order of arrival. For one round trip after Join it holds
// only the host and this player.
func (r *Room) Members() (members []Member) {
	for _, member := range r.view.Load().roster.Members {
		members = append(members, publicMember(member))
	}
	return members
}

// Member returns one of Members, such as Self.
func (r *Room) Member(id PeerID) (Member, bool) {
	member, ok := r.view.Load().roster.Member(id)
	return publicMember(member), ok
}

// Seat returns this player's seat.
func (r *Room) Seat() int {
	self, _ := r.view.Load().roster.Member(r.self)
	return self.Seat
}

// Host returns who hosts the room. A match has no host.
func (r *Room) Host() PeerID { return r.view.Load().roster.Host }

// Path is how a link's packets travel.
type Path string

// The paths.
const (
	Direct Path = "direct"
	Relay  Path = "relay"
)

// Peer is a member that this player has a link with, as it stands now.
type Peer struct {
	Member
	// Plain says that the peer is not a roomlink peer.
	Plain       bool
	Interrupted bool
	Path        Path
	// RTT is the round-trip time, and Loss the recent fraction of the peer's
	// packets that did not arrive. Loss is zero in a browser.
	RTT  time.Duration
	Loss float64
	// QueuedBytes were sent to the peer and have not reached its machine yet.
	QueuedBytes int
	// DroppedSends and DroppedReceives count unreliable messages that this side
	// discarded: too late to send, or never read by the game. DroppedReceives also
	// counts what a guest sent on a channel that had been closed to it.
	DroppedSends, DroppedReceives uint64
	// ClockOffset is the peer's wall clock less this machine's. It is measured in
	// matches only.
	ClockOffset time.Duration
	// Connection is pion's, for statistics and extra channels, which must be
	// detached. Its local candidates stand for the room's shared sockets.
	Connection *webrtc.PeerConnection
}

func (r *Room) publicPeer(linked linkedPeer) Peer {
	stats, path := linked.link.Stats(), Direct
	if stats.Relayed {
		path = Relay
	}
	return Peer{
		Member: publicMember(linked.member), Plain: linked.link.Plain(), Interrupted: linked.interrupted,
		Path: path, RTT: stats.RTT, Loss: stats.Loss, QueuedBytes: stats.Queued,
		DroppedSends: stats.Dropped, DroppedReceives: r.inbox.droppedFrom(linked.source),
		ClockOffset: linked.clockOffset, Connection: linked.link.PeerConnection(),
	}
}

// Peers returns the peers that are linked now, by seat.
func (r *Room) Peers() (peers []Peer) {
	for _, linked := range r.view.Load().linked {
		peers = append(peers, r.publicPeer(linked))
	}
	return peers
}

// Peer returns one linked peer.
func (r *Room) Peer(id PeerID) (Peer, bool) {
	linked, ok := r.view.Load().byID[id]
	if !ok {
		return Peer{}, false
	}
	return r.publicPeer(linked), true
}
