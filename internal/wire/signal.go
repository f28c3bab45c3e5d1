package wire

import (
	"time"
	"unicode/utf8"

	"github.com/roomlink/roomlink/identity"
)

const (
	// MaxSDPBytes bounds an offer or an answer.
	MaxSDPBytes = 131072

	maxCandidateUnits = 4096
)

// MessageType says which step of a negotiation a Message is.
type MessageType string

// The steps of a negotiation.
const (
	Offer     MessageType = "sdp-offer"
	Answer    MessageType = "sdp-answer"
	Candidate MessageType = "ice-candidate"
)

// ICECandidate mirrors a browser's RTCIceCandidateInit. Nil travels as null.
type ICECandidate struct {
	Candidate        string
	SDPMid           *string
	SDPMLineIndex    *uint64
	UsernameFragment *string
}

// Message is one step of a negotiation. An Offer or Answer sets SDP alone, and
// a Candidate sets Candidate alone.
type Message struct {
	Type      MessageType
	SDP       string
	Candidate ICECandidate
}

// Validate returns ErrMalformed if a receiver would drop m.
func (m Message) Validate() error {
	switch m.Type {
	case Offer, Answer:
		if m.Candidate != (ICECandidate{}) {
			return malformed("a description carries no candidate")
		}
		if m.SDP == "" || len(m.SDP) > MaxSDPBytes || !utf8.ValidString(m.SDP) {
			return malformed("an SDP is 1 to 131072 bytes of UTF-8")
		}
		return nil
	case Candidate:
		if m.SDP != "" {
			return malformed("a candidate carries no SDP")
		}
		return m.Candidate.validate()
	default:
		return malformed("unknown message type")
	}
}

func (c ICECandidate) validate() error {
	if c.Candidate == "" || !fitsUnits(c.Candidate, maxCandidateUnits) {
		return malformed("a candidate is 1 to 4096 UTF-16 units")
	}
	for _, text := range []*string{c.SDPMid, c.UsernameFragment} {
		if text != nil && !fitsUnits(*text, maxNameUnits) {
			return malformed("sdpMid and usernameFragment are at most 256 UTF-16 units")
		}
	}
	if c.SDPMLineIndex != nil && *c.SDPMLineIndex > maxSafeInteger {
		return malformed("sdpMLineIndex is too large")
	}
	return nil
}

// Signal is a signed Message from one peer to another.
type Signal struct {
	Scope          Scope
	Target, Signer identity.PeerID
	Message        Message
	Timestamp      int64 // Unix milliseconds.
	Nonce          Nonce
	Signature      [64]byte

	variant *signedVariant
}

// SignSignal returns m, addressed to target and signed by key. It returns
// ErrMalformed for a signal that a receiver would drop.
func SignSignal(key *identity.Key, scope Scope, target identity.PeerID, m Message, now time.Time, nonce Nonce) (Signal, error) {
	signal := Signal{Scope: scope, Target: target, Signer: key.ID(), Message: m, Timestamp: now.UnixMilli(), Nonce: nonce}
	if err := signal.validate(); err != nil {
		return Signal{}, err
	}
	signal.Signature = signal.digest().sign(key)
	return signal, nil
}

// Verify returns ErrStale or ErrBadSignature unless s.Signer recently signed
// s. The scope, the target and replays are the caller's to check.
func (s Signal) Verify(now time.Time) error {
	if err := checkFresh(s.Timestamp, now); err != nil {
		return err
	}
	return s.variant.of(s.digest()).verify(s.Signer, s.Signature)
}

func (s Signal) validate() error {
	if !s.Scope.Valid() {
		return malformed("invalid scope")
	}
	if err := s.Message.Validate(); err != nil {
		return err
	}
	if _, err := publicKey(s.Target); err != nil {
		return malformed("the target is no peer id")
	}
	if _, err := publicKey(s.Signer); err != nil {
		return malformed("the signer is no peer id")
	}
	return nil
}

func (s Signal) digest() digest { return envelopeDigest(s.payload(), s.Signer, s.Timestamp, s.Nonce) }

// payload is the signal as its envelope holds it, ready for dagCBOR.
func (s Signal) payload() any {
	type message struct {
		Type      MessageType    `cbor:"type"`
		SDP       string         `cbor:"sdp,omitempty"`
		Candidate map[string]any `cbor:"candidate,omitempty"`
	}
	signed := message{Type: s.Message.Type, SDP: s.Message.SDP}
	if s.Message.Type == Candidate {
		signed.Candidate = s.Message.Candidate.signedKeys()
	}
	return struct {
		Type    frameType       `cbor:"type"`
		Scope   Scope           `cbor:"scope"`
		Target  identity.PeerID `cbor:"target"`
		Message message         `cbor:"message"`
	}{typeSignal, s.Scope, s.Target, signed}
}

func (c ICECandidate) signedKeys() map[string]any {
	return map[string]any{"candidate": c.Candidate, "sdpMid": c.SDPMid, "sdpMLineIndex": c.SDPMLineIndex, "usernameFragment": c.UsernameFragment}
}
