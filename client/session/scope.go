package session

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
)

// RoomID is a string that holds a lower-case version 4 UUID. Its methods are:
//
//	Scope() Scope // where the room's signaling happens
//	Valid() bool  // whether it is spelled exactly as the protocol requires
type RoomID = wire.RoomID

// Scope is a string that says where signaling happens: "room:<room id>" or
// "match:<64 hex digits>". Like a RoomID, it has a Valid method.
type Scope = wire.Scope

// ErrInvalidRoomID reports text that is no room's id.
var ErrInvalidRoomID = errors.New("invalid room id")

// NewRoomID returns a random room id.
func NewRoomID() RoomID { return wire.NewRoomID() }

// ParseRoomID reads a room id as people paste it: in any letter case, with
// spaces, quotes or a full stop around it, or as its scope. The error never
// quotes the text, which may be an invite.
func ParseRoomID(text string) (RoomID, error) {
	word := paste.Trim(strings.TrimRight(paste.Word(text), ".,;"))
	id, err := uuid.Parse(strings.TrimPrefix(word, "room:"))
	if room := RoomID(id.String()); err == nil && room.Valid() {
		return room, nil
	}
	return "", fmt.Errorf("%w: it must be a version 4 UUID, like 123e4567-e89b-42d3-a456-426614174000", ErrInvalidRoomID)
}
