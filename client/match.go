package client

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/membership"
	"github.com/roomlink/roomlink/internal/paste"
)

// MatchConfig names a match. Every player must give the same.
type MatchConfig struct {
	// ID is 64 hex digits.
	ID string
	// Players includes this one. A player's index is its seat, so the order matters.
	Players []PeerID

	// A match that a room proposed signals through that room, and knows its routes.
	via    *tunnel
	routes invite.Invite
	room   session.Scope
	server session.Server
}

// MatchError says why a match did not form.
type MatchError struct {
	// Missing lists the pairs of players that were not linked. A pair of which
	// neither player could be heard counts as missing.
	Missing [][2]PeerID
	Err     error
}

func (e *MatchError) Error() string {
	const shown = 8
	var pairs []string
	for _, pair := range e.Missing[:min(len(e.Missing), shown)] {
		pairs = append(pairs, fmt.Sprintf("%s and %s", pair[0], pair[1]))
	}
	if len(e.Missing) > shown {
		pairs = append(pairs, fmt.Sprintf("%d more pairs", len(e.Missing)-shown))
	}
	if len(pairs) == 0 {
		return fmt.Sprintf("match was linked, but did not start: %v", e.Err)
	}
	return fmt.Sprintf("match did not form: no link between %s (%v)", strings.Join(pairs, "; "), e.Err)
}

// Unwrap returns Err.
func (e *MatchError) Unwrap() error { return e.Err }

// Match forms a fresh mesh of a fixed set of players, each of whom calls it at
// about the same time. It is all or nothing: it returns once every pair is
// linked, or fails with a *MatchError, at ctx's deadline or after 10 s.
//
// A match has no host and admits nobody. Its peers' clock offsets are measured,
// and Room.StartsAt gives an instant that all agree on. Unless a room proposed
// the match, the players need the same servers, or gossip.
func (c *Client) Match(ctx context.Context, config MatchConfig) (*Room, error) {
	scope := session.Scope("match:" + strings.TrimPrefix(paste.Word(config.ID), "match:"))
	if !scope.Valid() {
		return nil, invalidConfig("a match id is 64 hex digits")
	}
	config.Players = slices.Clone(config.Players)
	if err := checkPlayers(config.Players, c.ID()); err != nil {
		return nil, err
	}
	return c.enter(ctx, scope, config.routes, nil, func(k *core) error { return k.beginMatch(config) })
}

func checkPlayers(players []PeerID, self PeerID) error {
	if len(players) < 2 || len(players) > MaxPlayers || !slices.Contains(players, self) {
		return invalidConfig("a match has 2 to %d players, this one among them", MaxPlayers)
	}
	for i, player := range players {
		if _, err := identity.ParsePeerID(string(player)); err != nil {
			return invalidConfig("player %d: %v", i, err)
		}
		if slices.Contains(players[:i], player) {
			return invalidConfig("player %s is listed twice", player)
		}
	}
	return nil
}

// StartsAt returns the instant, on this machine's clock, at which a match's
// players agreed to start. It lies shortly after Match returns. In a room it is zero.
func (r *Room) StartsAt() time.Time { return r.view.Load().startsAt }

func (k *core) beginMatch(config MatchConfig) error {
	digest := sha256.Sum256(fmt.Append(nil, config.Players))
	k.match = &match{config: config, digest: digest[:8], linked: map[PeerID]uint64{}}
	roster := membership.Roster{Rules: membership.Rules{Seats: len(config.Players)}}
	for seat, player := range config.Players {
		roster.Members = append(roster.Members, membership.Member{ID: player, Seat: seat, Order: uint64(seat)})
	}
	k.state.Roster = roster
	k.openDoor(config.room)
	k.publish()
	if err := k.startDialer(k.self, nil); err != nil {
		return err
	}
	if config.via != nil {
		k.borrowRelay(config.server)
		return k.dialer.Attach(config.via.lend())
	}
	// Gossip has no roster, and soon stops repeating offers to the unheard.
	for _, offerer := range config.Players[slices.Index(config.Players, k.self)+1:] {
		_ = k.send(offerer, nil, invite.Code{}, note{Knock: k.instance}.message())
	}
	return nil
}
