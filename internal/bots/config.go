// Package bots runs many players in one process, and checks every reliable
// message between them.
//
// A bot greets each peer reliably, and sends it an unreliable message on every
// tick. Other bots get a reliable one on every fourth tick too. Bots share a clock
// and their counts, so a loss and a one-way latency are exact. Traffic with other
// peers is counted as unverified.
package bots

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/network"
)

const (
	maxPlayers  = 4096
	minTickRate = 0.01
	maxTickRate = 1000
	maxRTT      = 10 * time.Second
	// The default tick rate is usualTickRate, or what keeps a run to usualLoad
	// unreliable messages a second, which two cores carry with time to spare.
	usualTickRate = 20
	usualLoad     = 4000
	// The default ramp allows this long for each bot, or for each link if that is more.
	usualSpacing  = 50 * time.Millisecond
	usualLinkTime = 15 * time.Millisecond

	reliableEvery = 4
)

// ErrInvalidConfig reports a Config that cannot be run.
var ErrInvalidConfig = errors.New("invalid bots")

// Config describes a run.
type Config struct {
	// NewClient makes a bot's client, with an identity of its own, on stack if that
	// is not nil. Release closes it.
	NewClient func(stack network.Stack) (c *client.Client, release func(), err error)
	// Players is how many bots play at a time.
	Players int
	// Room is the invite or id of a room to join. If it is empty, the bots share out
	// evenly among as few rooms of their own as RoomSize allows.
	Room     string
	RoomSize int
	// Ramp is the time from the first bot's start to the last's. Nil suits two cores.
	Ramp *time.Duration
	// For is how long they play once all have arrived.
	For time.Duration
	// Churn, if set, is how often a bot that hosts no room makes way for a new one.
	Churn time.Duration
	// TickRate is ticks a second. Zero suits two cores.
	TickRate float64
	// Timeout bounds each join, and each wait for messages still on their way.
	Timeout time.Duration
	// MaxLatency, if set, limits the 99th percentile of each channel's latency.
	MaxLatency time.Duration
	// RTT is added to each round trip, and Loss is the chance that a UDP packet is
	// dropped in either direction.
	RTT  time.Duration
	Loss float64

	// OnHost, OnJoin and OnPlay, if set, follow the run. They may be called concurrently.
	OnHost func(*client.Room)
	OnJoin func(Join)
	OnPlay func(players int, tickRate float64)
}

// Join is a bot's entry into a room.
type Join struct {
	Peer client.PeerID
	// Took lasts until the host was linked, by Path.
	Took time.Duration
	Path client.Path
}

// settle validates c and fills in its defaults.
func (c Config) settle() (Config, error) {
	invalid := func(format string, args ...any) (Config, error) {
		return c, fmt.Errorf("%w: %s", ErrInvalidConfig, fmt.Sprintf(format, args...))
	}
	own, tickRateOK := c.Room == "", c.TickRate == 0 || c.TickRate >= minTickRate && c.TickRate <= maxTickRate
	switch {
	case own && (c.Players < 2 || c.Players > maxPlayers):
		return invalid("rooms of their own take 2 to %d bots, not %d", maxPlayers, c.Players)
	case !own && (c.Players < 1 || c.Players >= client.MaxPlayers):
		return invalid("one room takes 1 to %d bots beside its host, not %d", client.MaxPlayers-1, c.Players)
	case own && (c.RoomSize < 2 || c.RoomSize > client.MaxPlayers):
		return invalid("the room size is %d, and must be from 2 to %d", c.RoomSize, client.MaxPlayers)
	case !tickRateOK:
		return invalid("the tick rate is %v, and must be from %v to %v", c.TickRate, minTickRate, maxTickRate)
	case c.Ramp != nil && *c.Ramp < 0, min(c.For, c.Churn, c.Timeout, c.MaxLatency, c.RTT) < 0:
		return invalid("a duration is negative")
	case c.RTT > maxRTT:
		return invalid("the added round trip is %v, and the limit is %v", c.RTT, maxRTT)
	case c.MaxLatency > 0 && c.Players < 2:
		return invalid("latency is measured between bots, so a limit on it needs at least 2")
	}
	links := c.Players * c.Players
	if own {
		links = c.Players * (c.seatsIn(0) - 1)
	}
	c.Ramp = cmp.Or(c.Ramp, new(max(usualSpacing*time.Duration(c.Players-1), usualLinkTime*time.Duration(links/2))))
	c.TickRate = cmp.Or(c.TickRate, float64(max(1, min(usualTickRate, usualLoad/links))))
	return c, nil
}

func (c Config) rooms() int {
	if c.Room != "" {
		return 1
	}
	return (c.Players + c.RoomSize - 1) / c.RoomSize
}

// seatsIn counts the bots of a room. Bot i sits in room i modulo the number of rooms.
func (c Config) seatsIn(room int) int { return (c.Players - room + c.rooms() - 1) / c.rooms() }

func (c Config) tick() time.Duration { return time.Duration(float64(time.Second) / c.TickRate) }
