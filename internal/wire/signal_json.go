package wire

import (
	"encoding/hex"

	"github.com/roomlink/roomlink/identity"
)

// signalJSON is a signal's WebSocket frame, with its keys in the order sent.
type signalJSON struct {
	Type      frameType       `json:"type"`
	Scope     Scope           `json:"scope"`
	Target    identity.PeerID `json:"target"`
	Message   messageJSON     `json:"message"`
	Timestamp field[float64]  `json:"timestamp"`
	Nonce     string          `json:"nonceHex"`
	Signer    identity.PeerID `json:"signer"`
	Signature string          `json:"signatureHex"`
}

type messageJSON struct {
	Type      MessageType          `json:"type"`
	SDP       field[string]        `json:"sdp,omitzero"`
	Candidate field[candidateJSON] `json:"candidate,omitzero"`
}

type candidateJSON struct {
	Candidate        string   `json:"candidate"`
	SDPMid           *string  `json:"sdpMid"`
	SDPMLineIndex    *float64 `json:"sdpMLineIndex"`
	UsernameFragment *string  `json:"usernameFragment"`
}

func (s Signal) toJSON() (any, error) {
	message := messageJSON{Type: s.Message.Type}
	if c := s.Message.Candidate; s.Message.Type == Candidate {
		message.Candidate = present(candidateJSON{Candidate: c.Candidate, SDPMid: c.SDPMid, UsernameFragment: c.UsernameFragment})
		if c.SDPMLineIndex != nil {
			message.Candidate.value.SDPMLineIndex = new(float64(*c.SDPMLineIndex))
		}
	} else {
		message.SDP = present(s.Message.SDP)
	}
	return signalJSON{
		Type:      typeSignal,
		Scope:     s.Scope,
		Target:    s.Target,
		Message:   message,
		Timestamp: present(float64(s.Timestamp)),
		Nonce:     hex.EncodeToString(s.Nonce[:]),
		Signer:    s.Signer,
		Signature: hex.EncodeToString(s.Signature[:]),
	}, s.validate()
}

func (j *signalJSON) frame() (Frame, error) {
	timestamp, whole := safeInteger(j.Timestamp.value)
	if !j.Timestamp.present || !whole {
		return nil, malformed("the timestamp is no integer")
	}
	message, err := j.Message.message()
	if err != nil {
		return nil, err
	}
	signal := Signal{Scope: j.Scope, Target: j.Target, Signer: j.Signer, Message: message, Timestamp: timestamp}
	if !decodeHex(signal.Nonce[:], j.Nonce) || !decodeHex(signal.Signature[:], j.Signature) {
		return nil, malformed("the nonce and signature are 32 and 128 lower-case hex digits")
	}
	if err := signal.validate(); err != nil {
		return nil, err
	}
	return signal, nil
}

func (j messageJSON) message() (Message, error) {
	if j.SDP.present == j.Candidate.present {
		return Message{}, malformed("a message has either an SDP or a candidate")
	}
	c := j.Candidate.value
	candidate := ICECandidate{Candidate: c.Candidate, SDPMid: c.SDPMid, UsernameFragment: c.UsernameFragment}
	if c.SDPMLineIndex != nil {
		index, whole := safeInteger(*c.SDPMLineIndex)
		if !whole || index < 0 {
			return Message{}, malformed("sdpMLineIndex is no index")
		}
		candidate.SDPMLineIndex = new(uint64(index))
	}
	return Message{Type: j.Type, SDP: j.SDP.value, Candidate: candidate}, nil
}
