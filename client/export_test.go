package client

import (
	"github.com/roomlink/roomlink/internal/membership"
)

// SendControl sends raw bytes as one of the room's control frames.
func (r *Room) SendControl(to PeerID, raw []byte) { r.view.Load().byID[to].link.SendControl(raw) }

// SendUsurpingRoster tells a peer that this player is the host.
func (r *Room) SendUsurpingRoster(to PeerID) {
	roster := r.view.Load().roster
	roster.Host = r.self
	r.SendControl(to, encode(frame{Roster: &rosterFrame{Roster: encode(roster)}}))
}

// Frames that a member has no business sending.
var (
	RemovedFrame       = encode(frame{Removed: true})
	FollowFrame        = encode(frame{Follow: true})
	OversizedMetadata  = encode(frame{Metadata: new(make([]byte, MaxMetadataBytes+1))})
	MalformedSignal    = encode(frame{Signal: &signalFrame{Signal: []byte("{}")}})
	SomeoneElsesRoster = encode(frame{Roster: &rosterFrame{Roster: encode(membership.Roster{Host: "z", Members: []membership.Member{{ID: "z"}}, Rules: membership.Rules{Seats: 2}})}})
)
