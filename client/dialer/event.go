package dialer

import (
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
)

// EventKind tells events apart.
type EventKind int

// The kinds of Event.
const (
	// Dialing says that Server is being tried.
	Dialing EventKind = iota + 1
	// Contact says that Peer may be the host, on Via. If Peer is not Host, it has
	// to prove that it has succeeded Host. Opened says that the Opening message
	// has gone that way. It comes only before Found.
	Contact
	// Rival tells a host that Peer announces the same room, on Via. It comes again
	// each time that Peer repeats it.
	Rival
	// Received carries a verified Message from Peer, on Via.
	Received
	// RosterChanged carries the whole Roster of Via.
	RosterChanged
	// ServerUp says that Server, on Via, now carries the room, with Roster.
	ServerUp
	// ServerDown says that Server was lost, for Err. A joiner also leaves a server
	// that the host has left, and Err is then ErrRoomNotFound.
	ServerDown
	// Offline says that no server and no gossip peer is left, for Err.
	Offline
	// Online follows Offline, when a route is back.
	Online
	// Failed is final, and carries Err: the room was never reached, or another
	// program holds the same key.
	Failed
)

// Event is a step in the life of a room's signaling. Each kind names the
// fields that it sets.
type Event struct {
	Kind EventKind
	// Server is set when the event concerns a server, and Chosen if that is one
	// of Config.Servers rather than one that an announcement named.
	Server  session.Server
	Chosen  bool
	Via     session.Transport
	Peer    identity.PeerID
	Host    identity.PeerID
	Opened  bool
	Message session.Message
	Roster  []identity.PeerID
	Err     error
}
