package client

import (
	"encoding/base64"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/membership"
)

// notePrefix starts a note. It reads as a candidate that is never dialed, so a plain peer
// that gets a knock ignores it.
const notePrefix = "candidate:0 1 tcp 1 0.0.0.0 9 typ host tcptype active roomlink "

// note is what roomlink peers tell each other over signaling, beside
// descriptions and candidates. One field is set.
type note struct {
	// Knock asks an open room's host for an offer. It is the joiner's instance.
	Knock   uint64       `cbor:"1,keyasint,omitempty"`
	Refusal *refusalNote `cbor:"2,keyasint,omitempty"`
	Repair  *repairNote  `cbor:"3,keyasint,omitempty"`
	Claim   *claimNote   `cbor:"4,keyasint,omitempty"`
}

type refusalNote struct {
	Reason membership.Refusal `cbor:"1,keyasint"`
	// Instance is the joiner's, so that a refusal cannot hit a later attempt.
	Instance uint64           `cbor:"2,keyasint"`
	Game     string           `cbor:"3,keyasint,omitempty"`
	Chain    membership.Chain `cbor:"4,keyasint,omitempty"`
	// Successor comes with Leaving.
	Successor PeerID `cbor:"5,keyasint,omitempty"`
}

func (n note) message() session.Message {
	text := notePrefix + base64.RawStdEncoding.EncodeToString(encode(n))
	if n.Knock != 0 {
		return session.Message{Type: session.Candidate, Candidate: session.ICECandidate{Candidate: text, SDPMid: new("0"), SDPMLineIndex: new(uint64(0))}}
	}
	return session.Message{Type: session.Answer, SDP: text} // A candidate is too small for the others.
}

// parseNote reports whether message is a note. A malformed one is empty.
func parseNote(message session.Message) (n note, ok bool) {
	text, ok := strings.CutPrefix(message.SDP+message.Candidate.Candidate, notePrefix)
	if !ok {
		return n, false
	}
	if raw, err := base64.RawStdEncoding.DecodeString(text); err != nil || cbor.Unmarshal(raw, &n) != nil {
		return note{}, true
	}
	return n, true
}

func (k *core) onNote(s origin, n note) {
	switch {
	case n.Knock != 0:
		k.onKnock(s, n.Knock)
	case n.Refusal != nil:
		k.onRefusal(s, *n.Refusal)
	case k.remind(s):
	case n.Repair != nil:
		k.onRepair(s.from, *n.Repair)
	case n.Claim != nil:
		k.onClaim(s, *n.Claim)
	}
}
