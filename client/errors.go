package client

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/roomlink/roomlink/client/internal/credential"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
	"github.com/roomlink/roomlink/network"
)

// Why hosting or joining failed. Test for them with errors.Is. When several
// routes were tried, the error matches the outcome of each, and errors.As finds
// a *dialer.Error that lists them.
var (
	ErrInvalidConfig = errors.New("invalid configuration")
	ErrInvalidInvite = invite.ErrInvalid
	ErrInvalidServer = session.ErrInvalidServer
	ErrNoRoute       = dialer.ErrNoRoute

	ErrForbiddenAddress  = network.ErrForbidden
	ErrPlaintext         = network.ErrPlaintext
	ErrServerUnreachable = session.ErrUnreachable
	ErrRateLimited       = session.ErrRateLimited
	ErrTooManyFailures   = session.ErrTooManyFailures
	ErrBarred            = session.ErrBarred
	ErrClock             = session.ErrClock
	ErrDuplicateKey      = dialer.ErrDuplicateKey

	ErrRoomNotFound = dialer.ErrRoomNotFound
	ErrHostSilent   = dialer.ErrHostSilent
	ErrRoomTaken    = errors.New("someone else hosts an open room with this id: join it, or choose another id")
	ErrInRoom       = errors.New("this client is in that room already: give each player a client of its own")
	ErrNoOpenRoom   = errors.New("no listed room of this game version has a free seat: host one")

	ErrRoomFull       = session.ErrRoomFull
	ErrRoomLocked     = errors.New("room is locked: ask the host to unlock it")
	ErrRemoved        = errors.New("the host removed this player from the room")
	ErrDeclined       = errors.New("the host declined this player")
	ErrUndecided      = errors.New("the host has not decided on this player yet: allow it 30 s")
	ErrInviteReplaced = errors.New("the host has replaced or revoked this invite: ask for a new one")
	ErrCodeExpired    = errors.New("this access code has expired: ask for a new one")
	ErrDisconnected   = errors.New("the host ended this player's connection")
	ErrGameVersion    = errors.New("game versions differ: run the same version as the host")
	ErrChannels       = errors.New("channel lists differ: declare the same channels as the host")

	ErrNoPath = errors.New("no network path between the players works: a working TURN relay is needed, from the server or among the ICE servers")
)

// Why a call on a room failed. Test for them with errors.Is.
var (
	// ErrClosed is net.ErrClosed. Every error that ends a room matches it.
	ErrClosed         = net.ErrClosed
	ErrHostLeft       = errors.New("the host is gone, and nobody can take over")
	ErrQueueFull      = link.ErrFull
	ErrTooLarge       = link.ErrTooLarge
	ErrNoPeer         = link.ErrEnded
	ErrUnknownChannel = errors.New("no such channel: declare it in Config.Channels")
	ErrNotHost        = errors.New("only the host may do this")
	ErrNotPermitted   = errors.New("the host has not permitted this to a guest")
	ErrNoCode         = errors.New("the room has no such access code")
	ErrOffline        = session.ErrOffline
)

var errHostLeaving = fmt.Errorf("%w (it left while this player was joining)", ErrHostLeft)

// PeersError names the peers for which a Broadcast or Leave fell short. The
// others were served. errors.Is matches each peer's error.
type PeersError struct {
	Failed map[PeerID]error
}

func (e *PeersError) Error() string {
	var parts []string
	for _, peer := range slices.Sorted(maps.Keys(e.Failed)) {
		parts = append(parts, fmt.Sprintf("%s: %v", peer, e.Failed[peer]))
	}
	return strings.Join(parts, "; ")
}

// Unwrap returns each peer's error.
func (e *PeersError) Unwrap() []error { return slices.Collect(maps.Values(e.Failed)) }

// add records a failure on an error that may not exist yet.
func (e *PeersError) add(peer PeerID, err error) *PeersError {
	if e == nil {
		e = &PeersError{Failed: map[PeerID]error{}}
	}
	e.Failed[peer] = err
	return e
}

// addSend is add for the result of a send. For a peer that is going, the PeerLeft
// tells of the gap.
func (e *PeersError) addSend(peer PeerID, err error) *PeersError {
	if err == nil || errors.Is(err, ErrNoPeer) {
		return e
	}
	return e.add(peer, err)
}

func (e *PeersError) orNil() error {
	if e == nil {
		return nil
	}
	return e
}

// closedError is why a room ended.
type closedError struct{ cause error }

func (e closedError) Error() string {
	if e.cause == nil {
		return "room is closed"
	}
	return "room is closed: " + e.cause.Error()
}

func (e closedError) Unwrap() error        { return e.cause }
func (e closedError) Is(target error) bool { return target == ErrClosed }

// refusalError words a refusal. Ours and theirs are the two game versions.
func refusalError(reason membership.Refusal, ours, theirs string) error {
	switch reason {
	case membership.Full:
		return ErrRoomFull
	case membership.Locked:
		return ErrRoomLocked
	case membership.Removed:
		return ErrRemoved
	case membership.CodeRetired:
		return ErrInviteReplaced
	case membership.CodeExpired:
		return ErrCodeExpired
	case membership.Dismissed:
		return ErrDisconnected
	case membership.Leaving:
		return errHostLeaving
	case membership.Declined:
		return ErrDeclined
	case membership.MatchRoster:
		return invalidConfig("another player has a different list of players for this match")
	case membership.Channels:
		return ErrChannels
	case membership.GameVersion:
		return fmt.Errorf("%w (theirs is %.64q, and this is %q)", ErrGameVersion, theirs, ours)
	}
	return fmt.Errorf("%w (%.64q)", ErrDeclined, reason)
}

// Why a private server refused, or a room on one closed. Test for them with errors.Is.
var (
	ErrTokenRequired    = session.ErrTokenRequired
	ErrTokenRefused     = session.ErrTokenRefused
	ErrTokenSuspended   = session.ErrTokenSuspended
	ErrOriginRefused    = session.ErrOriginRefused
	ErrStoreUnavailable = session.ErrStoreUnavailable
	ErrLeaseEnded       = credential.ErrLeaseEnded
)
