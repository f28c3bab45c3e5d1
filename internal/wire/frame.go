package wire

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/identity"
)

// SocketPath is where a client opens its WebSocket.
const SocketPath = "/ws"

// ErrTooLarge reports a frame over MaxFrameBytes. It matches ErrMalformed.
var ErrTooLarge = malformed("the frame is over 262144 bytes")

// Frame is one WebSocket message: a Register, RoomState, PeerJoined, PeerLeft,
// Leave, Error or Signal, or one of roomlink's own: Codes, Heartbeat, HeartbeatAck.
//
// Only a Signal's peer ids are checked to be keys. In other frames they are
// short strings that the sender chose.
type Frame interface {
	toJSON() (any, error)
}

// Register is a client's first frame. A parsed Proof is nil if the frame had
// none, or one so misspelled that it cannot verify.
type Register struct {
	Sender, PeerID identity.PeerID
	Proof          *Proof
}

// RoomState answers a Register with the roster, in order of registration.
type RoomState struct{ Peers []identity.PeerID }

// PeerJoined tells the others that Peer has registered.
type PeerJoined struct{ Peer identity.PeerID }

// PeerLeft tells the others that Peer is off the roster.
type PeerLeft struct{ Peer identity.PeerID }

// Leave takes its sender off the roster.
type Leave struct{ Sender identity.PeerID }

// Error is a server's refusal. Message is optional.
type Error struct {
	Code    Code
	Message string
}

// Code names the cause in an Error, or the reason of a close with status 1008.
// Servers may send codes that are not listed here.
type Code string

// The codes of Signaling v1.
const (
	CodeRegisterRejected Code = "register-rejected"
	CodeSenderMismatch   Code = "sender-mismatch"
	CodeRoomFull         Code = "room-full"
	CodeNotRegistered    Code = "not-registered"
	CodeRegisterTimeout  Code = "register-timeout"
	CodeSuperseded       Code = "superseded"
	CodeLeft             Code = "left"
	CodePeerTimeout      Code = "peer-timeout"
	CodeTargetNotFound   Code = "target-not-found"
)

type frameType string

const (
	typeRegister   frameType = "register"
	typeRoomState  frameType = "room-state"
	typePeerJoined frameType = "peer-joined"
	typePeerLeft   frameType = "peer-left"
	typeLeave      frameType = "leave"
	typeError      frameType = "error"
	typeSignal     frameType = "signal-v1"

	typeCodes        frameType = "roomlink-codes"
	typeHeartbeat    frameType = "roomlink-heartbeat"
	typeHeartbeatAck frameType = "roomlink-heartbeat-ack"
)

// ParseFrame decodes a frame without verifying it. Every error matches
// ErrMalformed, and means that the frame is to be dropped in silence. The
// result keeps no reference to data.
func ParseFrame(data []byte) (Frame, error) {
	if len(data) > MaxFrameBytes {
		return nil, ErrTooLarge
	}
	// Signals are the bulk of the traffic, so they get the single pass.
	var signal signalJSON
	if json.Unmarshal(data, &signal, exactKeys) == nil && signal.Type == typeSignal {
		return signal.frame()
	}
	return parseControl(data)
}

// EncodeFrame returns a frame's bytes. It returns ErrMalformed, or the more
// exact ErrTooLarge, for a frame that a receiver would drop.
func EncodeFrame(frame Frame) ([]byte, error) {
	value, err := frame.toJSON()
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if len(data) > MaxFrameBytes {
		return nil, ErrTooLarge
	}
	return data, nil
}
