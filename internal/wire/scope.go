// Package wire is Signaling v1 as bytes: names, signed digests, WebSocket
// frames, gossip messages and their limits. Client and server share it. It
// does no I/O and reads no clock.
package wire

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Limits of the protocol.
const (
	// MaxFrameBytes bounds one WebSocket frame.
	MaxFrameBytes = 262144
	// MaxPeers bounds a scope's roster.
	MaxPeers = 64
	// Freshness is how far a signed time may lie from the verifier's, inclusive.
	Freshness = 30 * time.Second
)

// ErrMalformed reports bytes that are no valid message.
var ErrMalformed = errors.New("malformed message")

// RoomID is a lower-case version 4 UUID.
type RoomID string

// Scope is where signaling happens: "room:<room id>" or "match:<64 hex digits>".
type Scope string

var (
	roomIDPattern = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	matchPattern  = regexp.MustCompile(`^match:[0-9a-f]{64}$`)
)

// NewRoomID returns a random room id.
func NewRoomID() RoomID { return RoomID(uuid.NewString()) }

// Valid reports whether id is spelled exactly as the protocol requires.
func (id RoomID) Valid() bool { return roomIDPattern.MatchString(string(id)) }

// Scope returns the room's signaling scope.
func (id RoomID) Scope() Scope { return Scope("room:" + id) }

// Valid reports whether s is spelled exactly as the protocol requires.
func (s Scope) Valid() bool {
	if id, ok := strings.CutPrefix(string(s), "room:"); ok {
		return RoomID(id).Valid()
	}
	return matchPattern.MatchString(string(s))
}
