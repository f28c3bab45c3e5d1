package client

import (
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"

	"github.com/roomlink/roomlink/internal/membership"
)

const (
	// A member may send this many control frames a second, each KiB counting as one
	// more. The burst covers linking to a full room several times over.
	frameRate  = 200
	frameBurst = 4000
)

var errFlood = errors.New("peer flooded the control channel")

// frame is what roomlink peers tell each other over a link. One field is set,
// and a frame with no known field is ignored.
type frame struct {
	// From the host.
	Roster *rosterFrame `cbor:"1,keyasint,omitempty"`
	// Dismissed puts the receiver out of the room.
	Dismissed membership.Refusal `cbor:"2,keyasint,omitempty"`
	// Rendezvous says that the host is on a server again.
	Rendezvous bool `cbor:"3,keyasint,omitempty"`
	// Move says that the room goes on under this other host.
	Move       *move          `cbor:"4,keyasint,omitempty"`
	Proposal   *proposal      `cbor:"5,keyasint,omitempty"`
	MetadataOf *metadataFrame `cbor:"12,keyasint,omitempty"`
	Verdict    *verdict       `cbor:"11,keyasint,omitempty"`
	// LeaseEnded closes the room for everyone.
	LeaseEnded bool `cbor:"20,keyasint,omitempty"`

	// To the host.
	// Follow says that the sender takes the receiver for its host.
	Follow   bool     `cbor:"6,keyasint,omitempty"`
	Metadata *[]byte  `cbor:"7,keyasint,omitempty"`
	Request  *request `cbor:"10,keyasint,omitempty"`

	// Between any two.
	Signal *signalFrame `cbor:"8,keyasint,omitempty"`
	Match  *matchFrame  `cbor:"9,keyasint,omitempty"`
}

// fitsAGuest reports whether f holds only what a guest may send. Its signals
// are for the host itself, and are not passed on.
func (f frame) fitsAGuest() bool {
	if f.Signal != nil && f.Signal.To == "" {
		f.Signal = nil
	}
	return f == frame{Follow: f.Follow, Request: f.Request}
}

func frameCost(encoded []byte) int { return 1 + len(encoded)>>10 }

func (k *core) sendFrame(p *peer, f frame) { p.link.SendControl(encode(f)) }

func (k *core) broadcastFrame(f frame) {
	encoded := encode(f)
	for _, p := range k.peers {
		if p.linked() {
			p.link.SendControl(encoded)
		}
	}
}

func (k *core) onFrame(p *peer, encoded []byte) {
	var f frame
	err := cbor.Unmarshal(encoded, &f)
	switch {
	case k.leaving != nil || !p.linked():
		return
	case err != nil:
		err = fmt.Errorf("malformed control frame: %w", err)
	case p.id != k.state.Following && !p.frames.AllowN(k.now, frameCost(encoded)):
		err = errFlood
	default:
		err = k.applyFrame(p, f)
	}
	if err != nil {
		k.lose(p, Misbehaved, err)
	}
}

// applyFrame fails if p had no business sending f. A host's frame from a member
// is only ignored, since that member may have lost the host before this one has.
func (k *core) applyFrame(p *peer, f frame) error {
	fromHost := p.id == k.state.Following && k.state.Settled()
	switch {
	case p.member.Guest && !f.fitsAGuest():
		return errors.New("a guest may not send this control frame")
	case f.Signal != nil:
		return k.onSignalFrame(p, *f.Signal)
	case k.match != nil:
		return k.onMatchFrame(p, f.Match)
	case f.Roster != nil:
		return k.onRoster(p, *f.Roster)
	case f.Follow:
		k.onFollow(p)
	case f.Metadata != nil:
		if k.state.Hosting() || len(*f.Metadata) > MaxMetadataBytes {
			return k.onMetadata(p.id, *f.Metadata)
		}
	case f.Request != nil && p.member.Guest:
		return k.onRequest(p, *f.Request)
	case !fromHost:
	case f.Dismissed != "":
		k.leave(refusalError(f.Dismissed, "", ""), closeTimeout)
	case f.Verdict != nil:
		p.questions.settle(f.Verdict.ID, permitted(f.Verdict.Allowed))
	case f.LeaseEnded:
		k.leave(ErrLeaseEnded, closeTimeout)
	case f.Rendezvous:
		k.dialer.Wake()
	case f.MetadataOf != nil:
		return k.onMetadata(f.MetadataOf.ID, f.MetadataOf.Metadata)
	case f.Move != nil && f.Move.Host != k.self:
		k.moveTo(*f.Move)
	case f.Proposal != nil:
		return k.onProposal(*f.Proposal)
	}
	return nil
}

// encode is for this package's own structs, all of whose fields have an encoding.
func encode[T note | frame | greeting | membership.Roster](value T) []byte {
	encoded, _ := cbor.Marshal(value)
	return encoded
}
