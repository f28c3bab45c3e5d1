package client

import (
	"bytes"

	"github.com/fxamacker/cbor/v2"

	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

// greeting is the room's part of a hello. It lets a joiner know its seat and
// its host without another round trip.
type greeting struct {
	// Metadata is the sender's.
	Metadata []byte `cbor:"1,keyasint,omitempty"`
	// Admits marks a host's description to a joiner, which has the rest.
	Admits       bool             `cbor:"2,keyasint,omitempty"`
	Seat         int              `cbor:"3,keyasint,omitempty"`
	HostSeat     int              `cbor:"4,keyasint,omitempty"`
	RoomMetadata []byte           `cbor:"5,keyasint,omitempty"`
	Chain        membership.Chain `cbor:"6,keyasint,omitempty"`
	Guest        bool             `cbor:"8,keyasint,omitempty"`
	Closed       uint16           `cbor:"9,keyasint,omitempty"`
	Code         uint32           `cbor:"11,keyasint,omitempty"`
	// Players is the digest of a match's list.
	Players []byte `cbor:"10,keyasint,omitempty"`
	// Scout marks a link between rival hosts, which carries nothing.
	Scout bool `cbor:"7,keyasint,omitempty"`
}

// greetingIn returns a description's greeting. A plain peer's, or a malformed
// one, is empty.
func greetingIn(d link.Description) (g greeting) {
	if d.Hello == nil || cbor.Unmarshal(d.Hello.Room, &g) != nil || max(len(g.Metadata), len(g.RoomMetadata)) > MaxMetadataBytes ||
		min(g.Seat, g.HostSeat) < NoSeat || max(g.Seat, g.HostSeat) >= MaxPlayers {
		return greeting{}
	}
	return g
}

func (k *core) welcome(p *peer) greeting {
	self, _ := k.state.Roster.Member(k.self)
	return greeting{
		Admits: true, Seat: p.member.Seat, HostSeat: self.Seat, RoomMetadata: k.state.Roster.Metadata, Chain: k.chain,
		Guest: p.member.Guest, Closed: p.member.Closed, Code: p.member.Code,
	}
}

// mismatch says how a roomlink peer's game differs from this one, if it does.
func (k *core) mismatch(d link.Description) membership.Refusal {
	switch {
	case d.Hello == nil:
	case d.Hello.Game != k.client.config.GameVersion:
		return membership.GameVersion
	case !bytes.Equal(d.Hello.Channels, k.client.digest):
		return membership.Channels
	case k.match != nil && !bytes.Equal(greetingIn(d).Players, k.match.digest):
		return membership.MatchRoster
	}
	return ""
}
