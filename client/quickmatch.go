package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/internal/invite"
)

const (
	// listedPatience is how long a listed room's host has to answer. A listing
	// outlives a crashed host by up to two minutes.
	listedPatience = 3 * time.Second
	maxRoomsTried  = 16
)

var errNoListing = fmt.Errorf("%w (rooms are listed over gossip)", ErrNoRoute)

// Rooms returns the listed rooms of this game version. It needs Config.Gossip.
// Join takes a listing's Room.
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

// QuickMatch joins a listed room that is waiting for players, the fullest
// first. If that room refuses or is gone, it tries the next, up to 16. With none
// left it fails with ErrNoOpenRoom.
func (c *Client) QuickMatch(ctx context.Context) (*Room, error) {
	rooms, err := c.Rooms(ctx)
	if err != nil {
		return nil, err
	}
	rooms = slices.DeleteFunc(rooms, func(room dialer.Announcement) bool {
		return !room.QuickMatch || room.State != dialer.Waiting || room.Players >= room.MaxPlayers || room.Host == c.ID()
	})
	// Shuffling spreads simultaneous players over rooms that are equally full.
	rand.Shuffle(len(rooms), func(i, j int) { rooms[i], rooms[j] = rooms[j], rooms[i] })
	slices.SortStableFunc(rooms, func(a, b dialer.Announcement) int { return cmp.Compare(b.Players, a.Players) })
	failure := ErrNoOpenRoom
	for _, listed := range rooms[:min(len(rooms), maxRoomsTried)] {
		room, err := c.enter(ctx, listed.Room.Scope(), invite.Invite{Room: listed.Room, Host: listed.Host}, nil, func(k *core) error {
			k.readyBy = k.now.Add(listedPatience)
			return k.beginJoining()
		})
		if err == nil || ctx.Err() != nil || errors.Is(err, ErrClosed) {
			return room, err
		}
		failure = fmt.Errorf("%w (the last one tried said: %s)", ErrNoOpenRoom, err.Error())
	}
	return nil, failure
}
