package session

import (
	"math"

	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/internal/wire"
)

// Message is one step of a negotiation. Its fields are:
//
//	Type      MessageType
//	SDP       string       // an Offer's or Answer's: 1 byte to 128 KiB of UTF-8
//	Candidate ICECandidate // a Candidate's
//
// Sending one fails unless it sets just the field that goes with its Type.
type Message = wire.Message

// MessageType is a string that says which step a Message is.
type MessageType = wire.MessageType

// The types of Message.
const (
	Offer     MessageType = wire.Offer
	Answer    MessageType = wire.Answer
	Candidate MessageType = wire.Candidate
)

// ICECandidate has the fields of a browser's RTCIceCandidateInit:
//
//	Candidate        string // never empty, so the end of candidates is not sent
//	SDPMid           *string
//	SDPMLineIndex    *uint64
//	UsernameFragment *string
type ICECandidate = wire.ICECandidate

// FromDescription returns the message for pion's offer or answer. The protocol
// has no provisional answer or rollback, so sending one of those fails.
func FromDescription(description webrtc.SessionDescription) Message {
	switch description.Type {
	case webrtc.SDPTypeOffer:
		return Message{Type: Offer, SDP: description.SDP}
	case webrtc.SDPTypeAnswer:
		return Message{Type: Answer, SDP: description.SDP}
	}
	return Message{}
}

// ToDescription returns what SetRemoteDescription takes, and whether message
// is an Offer or an Answer.
func ToDescription(message Message) (webrtc.SessionDescription, bool) {
	switch message.Type {
	case Offer:
		return webrtc.SessionDescription{Type: webrtc.SDPTypeOffer, SDP: message.SDP}, true
	case Answer:
		return webrtc.SessionDescription{Type: webrtc.SDPTypeAnswer, SDP: message.SDP}, true
	}
	return webrtc.SessionDescription{}, false
}

// FromCandidate returns the message for the result of a pion candidate's ToJSON.
func FromCandidate(from webrtc.ICECandidateInit) Message {
	to := ICECandidate{Candidate: from.Candidate, SDPMid: from.SDPMid, UsernameFragment: from.UsernameFragment}
	if from.SDPMLineIndex != nil {
		to.SDPMLineIndex = new(uint64(*from.SDPMLineIndex))
	}
	return Message{Type: Candidate, Candidate: to}
}

// ToCandidate returns what AddICECandidate takes, and whether message is a
// Candidate. A line index beyond pion's 16 bits is left out.
func ToCandidate(message Message) (webrtc.ICECandidateInit, bool) {
	from := message.Candidate
	to := webrtc.ICECandidateInit{Candidate: from.Candidate, SDPMid: from.SDPMid, UsernameFragment: from.UsernameFragment}
	if index := from.SDPMLineIndex; index != nil && *index <= math.MaxUint16 {
		to.SDPMLineIndex = new(uint16(*index))
	}
	return to, message.Type == Candidate
}
