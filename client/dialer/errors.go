package dialer

import (
	"errors"
	"fmt"
	"strings"
)

// Why a room was not found, beside the errors of package session. Test for them
// with errors.Is.
var (
	ErrNoRoute      = errors.New("no route: configure a signaling server or a gossip node")
	ErrRoomNotFound = errors.New("room not found: check the invite or room id, and that the host is still running")
	ErrHostSilent   = errors.New("host is present but does not answer: ask for a current invite, since a wrong or replaced one is ignored")
	ErrDuplicateKey = errors.New("another running program uses the same key in this room, so signaling has stopped: give each its own key")
)

// Outcome is what happened on one route.
type Outcome struct {
	// Route is a server's URL, or "gossip".
	Route string
	// Err is why the route has not led to the room, or nil if it has.
	Err error
}

// Error reports every route's outcome. errors.Is matches each of them.
type Error struct {
	Outcomes []Outcome
}

func (e *Error) Error() string {
	parts := make([]string, len(e.Outcomes))
	for i, outcome := range e.Outcomes {
		parts[i] = fmt.Sprintf("%s: %v", outcome.Route, outcome.Err)
	}
	return strings.Join(parts, "; ")
}

// Unwrap returns each route's error.
func (e *Error) Unwrap() []error {
	var errs []error
	for _, outcome := range e.Outcomes {
		if outcome.Err != nil {
			errs = append(errs, outcome.Err)
		}
	}
	return errs
}
