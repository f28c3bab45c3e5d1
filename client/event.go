package client

import (
	"context"
	"iter"
	"time"

	"github.com/roomlink/roomlink/internal/link"
)

// EventKind tells events apart.
type EventKind string

// The kinds of Event. Later versions may add more.
const (
	// PeerJoined says that messages can now be sent to Peer. Data is its metadata.
	PeerJoined EventKind = "peer-joined"
	// Message carries Data from Peer on Channel, which arrived at At.
	Message EventKind = "message"
	// PeerLeft is the last event of Peer, and has a Cause. The same id may join again.
	PeerLeft EventKind = "peer-left"
	// PeerInterrupted says that Peer has stopped answering. Reliable messages to
	// it are kept. PeerResumed follows, or PeerLeft after the grace period.
	PeerInterrupted EventKind = "peer-interrupted"
	// PeerResumed says that Peer answers again.
	PeerResumed EventKind = "peer-resumed"
	// PeerUnreachable says that Peer is a member, but that no link to it has
	// formed. The room keeps trying.
	PeerUnreachable EventKind = "peer-unreachable"
	// HostChanged says that Peer, which may be this player, hosts the room now.
	HostChanged EventKind = "host-changed"
	// MetadataChanged carries, in Data, the new metadata of Peer, or of the room
	// if Peer is empty.
	MetadataChanged EventKind = "metadata-changed"
	// ChannelOpened and ChannelClosed tell a guest that it may now send on Channel,
	// or no longer. What it sent just before ChannelClosed may have been discarded.
	ChannelOpened EventKind = "channel-opened"
	ChannelClosed EventKind = "channel-closed"
	// MatchProposed carries a Match of the host's, to pass to Client.Match.
	MatchProposed EventKind = "match-proposed"
	// SignalingOffline says that newcomers cannot find the room through this
	// player, for Err. Links carry on.
	SignalingOffline EventKind = "signaling-offline"
	// SignalingOnline follows SignalingOffline.
	SignalingOnline EventKind = "signaling-online"
	// RoomClosed is the last event. Err says why, and matches ErrClosed.
	RoomClosed EventKind = "room-closed"
)

// Cause is why a peer left.
type Cause string

// The causes of PeerLeft.
const (
	// Left is a clean leave: everything that the peer sent reliably has arrived.
	Left = Cause(link.Left)
	// Closed means that the connection was closed without a goodbye, which is
	// also how a plain peer leaves.
	Closed = Cause(link.Closed)
	// Lost means that the peer stayed silent for the grace period.
	Lost Cause = "lost"
	// Unreachable is Lost for a peer that is still a member. The room keeps
	// trying, and PeerJoined follows if it succeeds.
	Unreachable Cause = "unreachable"
	// Replaced means that the peer has connected anew, as after a crash.
	Replaced Cause = "replaced"
	// Removed means that the host ended the peer's stay: by Remove or Disconnect, or
	// because its code was revoked or has expired. Only Remove is a ban.
	Removed Cause = "removed"
	// Misbehaved means that the peer broke the protocol. Err has the detail.
	Misbehaved = Cause(link.Misbehaved)
	// Failed means that the connection broke on this side. Err has the detail.
	Failed = Cause(link.Failed)
	// SelfLeft means that it is this player who left.
	SelfLeft Cause = "self-left"
)

// Event is one thing that happened in a room. Its Kind says which fields are set.
type Event struct {
	Kind    EventKind
	Peer    PeerID
	Channel Channel
	// Data belongs to the game, which may keep or change it.
	Data []byte
	// At is when the event happened, however long it then waited to be read.
	At    time.Time
	Cause Cause
	Err   error
	Match *MatchConfig
}

// Poll yields the events that are waiting now, and never blocks. Those that
// arrive during the loop wait for the next call, so a flood cannot stall a
// frame. Breaking out early loses nothing.
func (r *Room) Poll() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for range r.inbox.len() {
			if event, ok, _ := r.inbox.take(); !ok || !yield(event) {
				return
			}
		}
	}
}

// Next waits for the next event. After the RoomClosed event it returns that
// event's error. If ctx ends first, the room is unaffected.
func (r *Room) Next(ctx context.Context) (Event, error) {
	for woken := false; ; woken = true {
		if err := ctx.Err(); err != nil && !woken {
			return Event{}, err
		}
		if event, ok, err := r.inbox.take(); ok || err != nil {
			if woken && (err != nil || event.Kind == RoomClosed || r.inbox.len() > 0) {
				r.inbox.signal() // Pass the turn to any other reader.
			}
			return event, err
		}
		select {
		case <-r.inbox.ready:
		case <-ctx.Done():
			return Event{}, ctx.Err()
		}
	}
}

// Events yields each event as Next would, up to RoomClosed or until ctx ends.
// Breaking out early loses nothing.
func (r *Room) Events(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for {
			if event, err := r.Next(ctx); err != nil || !yield(event) {
				return
			}
		}
	}
}
