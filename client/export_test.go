package client

import (
	"strings"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/membership"
	"github.com/roomlink/roomlink/internal/wire"
)

// SendControl sends raw bytes as one of the room's control frames.
func (r *Room) SendControl(to PeerID, raw []byte) { r.view.Load().byID[to].link.SendControl(raw) }

// SendUsurpingRoster tells a peer that this player is the host.
func (r *Room) SendUsurpingRoster(to PeerID) {
	roster := r.view.Load().roster
	roster.Host = r.self
	r.SendControl(to, encode(frame{Roster: &rosterFrame{Roster: encode(roster)}}))
}

// HasRoster reports whether the host's first roster has arrived.
func (r *Room) HasRoster() bool { return !r.view.Load().roster.Provisional() }

// LargeSignalFrame asks its receiver to pass on a signal of 100 KiB.
func (r *Room) LargeSignalFrame(key *identity.Key, to PeerID) []byte {
	signal, _ := wire.SignSignal(key, r.scope, to, wire.Message{Type: wire.Answer, SDP: strings.Repeat("x", 100<<10)}, time.Now(), wire.NewNonce())
	encoded, _ := wire.EncodeFrame(signal)
	return encode(frame{Signal: &signalFrame{To: to, Signal: encoded}})
}

// KnownCodes counts the secrets that this player has been given.
func (r *Room) KnownCodes() int { return len(r.view.Load().roster.KnownCodes()) }

// SendRegardless sends on the first channel, as a guest's altered program might.
func (r *Room) SendRegardless(to PeerID, data []byte) error {
	return r.view.Load().byID[to].link.Send(0, data)
}

// ForwardingFrame asks its receiver to pass a signal on.
func ForwardingFrame(to PeerID) []byte { return encode(frame{Signal: &signalFrame{To: to}}) }

// SampleFrames returns a well-formed control frame of each kind, as from the host of r.
func (r *Room) SampleFrames() (encoded [][]byte) {
	v := r.view.Load()
	peer := v.linked[0].peer
	for _, f := range []frame{
		{Roster: &rosterFrame{Roster: encode(v.roster), Clock: time.Now().UnixMilli(), Lease: 1000}},
		{Dismissed: membership.Removed}, {Rendezvous: true}, {LeaseEnded: true}, {Follow: true},
		{Move: &move{Host: peer, Code: &v.invite.Code}},
		{Proposal: &proposal{ID: strings.Repeat("a", 64), Players: []PeerID{r.self, peer}}},
		{MetadataOf: &metadataFrame{ID: peer, Metadata: []byte("name")}}, {Metadata: new([]byte("name"))},
		{Request: &request{ID: 1, Capability: "chat"}}, {Verdict: &verdict{ID: 1, Allowed: true}},
		{Signal: &signalFrame{To: peer, Signal: []byte("{}")}}, {Match: &matchFrame{Ping: true, Start: 1}},
	} {
		encoded = append(encoded, encode(f))
	}
	return encoded
}

// Frames that a member has no business sending.
var (
	RemovedFrame       = encode(frame{Dismissed: membership.Removed})
	FollowFrame        = encode(frame{Follow: true})
	OversizedMetadata  = encode(frame{Metadata: new(make([]byte, MaxMetadataBytes+1))})
	MalformedSignal    = encode(frame{Signal: &signalFrame{Signal: []byte("{}")}})
	SomeoneElsesRoster = encode(frame{Roster: &rosterFrame{Roster: encode(membership.Roster{Host: "z", Members: []membership.Member{{ID: "z"}}, Rules: membership.Rules{Seats: 2}})}})
)
