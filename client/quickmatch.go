package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
