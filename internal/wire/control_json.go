package wire

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/roomlink/roomlink/identity"
)

const (
	serverSender    = "server"
	maxMessageUnits = 4096
)

// controlJSON is every frame but a signal. Unknown keys are ignored.
type controlJSON[P any] struct {
	Type    frameType       `json:"type"`
	Sender  identity.PeerID `json:"sender"`
	Payload P               `json:"payload"`
}

// payloadJSON is the payload of one type of control frame.
type payloadJSON interface{ valid() bool }

type rosterJSON struct {
	Peers field[[]identity.PeerID] `json:"peers"`
	// A server that tries to pick the host this way is not followed.
	RecommendedSource jsontext.Value `json:"recommendedSource,omitzero"`
}

type peerJSON struct {
	PeerID identity.PeerID `json:"peerId"`
}

type leaveJSON struct{}

type errorJSON struct {
	Code    Code          `json:"code"`
	Message field[string] `json:"message,omitzero"`
}

func (j claimJSON) valid() bool {
	return isName(j.PeerID) && (!j.Proof.present || j.Proof.value.complete())
}

func (j rosterJSON) valid() bool {
	for _, peer := range j.Peers.value {
		if !isName(peer) {
			return false
		}
	}
	return j.Peers.present && len(j.Peers.value) <= MaxPeers && j.RecommendedSource == nil
}

func (j peerJSON) valid() bool { return isName(j.PeerID) }

func (leaveJSON) valid() bool { return true }

func (j errorJSON) valid() bool {
	text := j.Message.value
	return isName(j.Code) && (!j.Message.present || text != "" && fitsUnits(text, maxMessageUnits))
}

func (f Register) toJSON() (any, error) {
	claim := claimJSON{PeerID: f.PeerID}
	if f.Proof != nil {
		claim.Proof = present(f.Proof.toJSON())
	}
	return control(typeRegister, f.Sender, claim)
}

func (f RoomState) toJSON() (any, error) {
	return control(typeRoomState, serverSender, rosterJSON{Peers: present(f.Peers)})
}

func (f PeerJoined) toJSON() (any, error) {
	return control(typePeerJoined, serverSender, peerJSON{f.Peer})
}

func (f PeerLeft) toJSON() (any, error) { return control(typePeerLeft, serverSender, peerJSON{f.Peer}) }

func (f Leave) toJSON() (any, error) { return control(typeLeave, f.Sender, leaveJSON{}) }

func (f Error) toJSON() (any, error) {
	return control(typeError, serverSender, errorJSON{f.Code, field[string]{f.Message, f.Message != ""}})
}

func control(kind frameType, sender identity.PeerID, payload payloadJSON) (any, error) {
	if !isName(sender) || !payload.valid() {
		return nil, malformed("invalid " + string(kind) + " frame")
	}
	return controlJSON[payloadJSON]{kind, sender, payload}, nil
}

func parseControl(data []byte) (Frame, error) {
	var j controlJSON[jsontext.Value]
	if json.Unmarshal(data, &j) != nil || !isName(j.Sender) || j.Payload.Kind() != '{' {
		return nil, malformed("neither a signal nor a control frame")
	}
	switch j.Type {
	case typeRegister:
		return parsePayload(j.Payload, func(p claimJSON) Frame { return Register{j.Sender, p.PeerID, p.Proof.value.proof()} })
	case typeRoomState:
		return parsePayload(j.Payload, func(p rosterJSON) Frame { return RoomState{p.Peers.value} })
	case typePeerJoined:
		return parsePayload(j.Payload, func(p peerJSON) Frame { return PeerJoined{p.PeerID} })
	case typePeerLeft:
		return parsePayload(j.Payload, func(p peerJSON) Frame { return PeerLeft{p.PeerID} })
	case typeError:
		return parsePayload(j.Payload, func(p errorJSON) Frame { return Error{p.Code, p.Message.value} })
	case typeLeave:
		return Leave{j.Sender}, nil
	case typeCodes:
		return parsePayload(j.Payload, func(p codesJSON) Frame { return p.frame(j.Sender) })
	case typeHeartbeat:
		return parsePayload(j.Payload, func(p heartbeatJSON) Frame { return Heartbeat{j.Sender, p.ack().Request} })
	case typeHeartbeatAck:
		return parsePayload(j.Payload, func(p heartbeatJSON) Frame { return p.ack() })
	default:
		return nil, malformed("unknown frame type")
	}
}

func parsePayload[P payloadJSON](data []byte, frame func(P) Frame) (Frame, error) {
	var payload P
	if json.Unmarshal(data, &payload) != nil || !payload.valid() {
		return nil, malformed("invalid payload")
	}
	return frame(payload), nil
}
