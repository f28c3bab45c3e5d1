package client

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/roomlink/roomlink/client/dialer"
)

var errNoListing = fmt.Errorf("%w (rooms are listed over gossip)", ErrNoRoute)

// Rooms returns the listed rooms of this game version. It needs Config.Gossip.
// Join takes a listing's Room, as a string.
func (c *Client) Rooms(ctx context.Context) ([]dialer.Announcement, error) {
	if c.config.Gossip == nil {
		return nil, errNoListing
	}
	rooms, err := c.config.Gossip.Rooms(ctx)
	return c.ofThisVersion(rooms), err
}

// WatchRooms yields what Rooms would return, at once and after each change,
// until ctx ends or the gossip node closes. A slow reader skips to the latest list.
func (c *Client) WatchRooms(ctx context.Context) (iter.Seq[[]dialer.Announcement], error) {
	if c.config.Gossip == nil {
		return nil, errNoListing
	}
	return func(yield func([]dialer.Announcement) bool) {
		var last []dialer.Announcement
		first := true
		for rooms := range c.config.Gossip.WatchRooms(ctx) {
			if rooms = c.ofThisVersion(rooms); (first || !slices.Equal(rooms, last)) && !yield(slices.Clone(rooms)) {
				return
			}
			first, last = false, rooms
		}
	}, nil
}

func (c *Client) ofThisVersion(rooms []dialer.Announcement) []dialer.Announcement {
	return slices.DeleteFunc(rooms, func(room dialer.Announcement) bool { return room.GameVersion != c.config.GameVersion })
}

func (k *core) announce() {
	roster := k.state.Roster
	announcement := dialer.Announcement{
		GameVersion: k.client.config.GameVersion, Players: len(roster.Members), MaxPlayers: roster.Rules.Seats, State: dialer.Waiting,
		Track: roster.Rules.Track, Public: roster.Rules.Listed, QuickMatch: roster.Rules.Listed, InviteOnly: !k.open(),
	}
	if roster.Locked {
		announcement.State = dialer.Racing
	}
	if !roster.Rules.Listed {
		// Nobody chooses such a room by its numbers, so they are not given away,
		// and joins spend nothing of the gossip budget on them.
		announcement.Players, announcement.State = 1, dialer.Waiting
	}
	if announcement != k.announced {
		k.announced = announcement
		if err := k.dialer.Announce(announcement); err != nil {
			k.log.Warn("room is not announced over gossip", "err", err)
		}
	}
}
