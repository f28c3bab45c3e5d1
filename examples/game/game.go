// Game is a race for coins that runs in a terminal and in a browser.
//
//	go run ./examples/game serve [ADDRESS]   serve the page and a signaling server
//	go run ./examples/game play LINK         play in this terminal
//
// The server's link starts a room, and the link that a player is then shown joins it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/roomlink/roomlink/client"
)

const (
	width, height = 32, 16
	seats         = 6
	tickInterval  = time.Second / 10
)

type point struct{ X, Y int }

func (p point) onField() bool { return p.X >= 0 && p.X < width && p.Y >= 0 && p.Y < height }

// directions is by key.
var directions = map[string]point{"w": {0, -1}, "a": {-1, 0}, "s": {0, 1}, "d": {1, 0}, " ": {}}

// runner is a player's own state. It goes out unreliably on every tick.
type runner struct {
	Tick int
	At   point
}

// board is the host's to decide. It goes out reliably when it changes, so
// whoever succeeds the host has it too.
type board struct {
	Coin   point
	Scores [seats]int
}

type game struct {
	room    *client.Room
	seats   map[client.PeerID]int
	runners map[int]runner // by seat
	heading point
	board   board
}

// play enters the room that link names after its #, or else hosts one, and runs
// the game until ctx ends. Draw is given each frame, and the link to share.
func play(ctx context.Context, link string, keys <-chan string, draw func(g *game, link string)) error {
	server, invite, _ := strings.Cut(link, "#")
	if !strings.Contains(server, "://") {
		return errors.New("give a whole link, as in http://localhost:8080/")
	}
	player, err := client.New(client.Config{Servers: []string{server}, GameVersion: "coins 1"})
	if err != nil {
		return err
	}
	defer player.Close()
	var room *client.Room
	if invite == "" {
		room, err = player.Host(ctx, client.RoomConfig{MaxPlayers: seats})
	} else {
		room, err = player.Join(ctx, invite)
	}
	if err != nil {
		return err
	}
	g, link, ticks := newGame(room), server+"#"+room.Invite(), time.Tick(tickInterval)
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case key := <-keys:
			if direction, ok := directions[strings.ToLower(key)]; ok {
				g.heading = direction
			}
		case <-ticks:
			err = g.tick()
			draw(g, link)
		}
	}
	return err
}

func newGame(room *client.Room) *game {
	return &game{
		room: room, seats: map[client.PeerID]int{}, board: board{Coin: point{width / 2, height / 2}},
		runners: map[int]runner{room.Seat(): {At: point{2, 2 + 2*room.Seat()}}},
	}
}

func (g *game) tick() error {
	before, news := g.board, false
	for event := range g.room.Poll() {
		switch event.Kind {
		case client.PeerJoined:
			if peer, ok := g.room.Peer(event.Peer); ok && peer.Seat < seats {
				g.seats[event.Peer], news = peer.Seat, true
			}
		case client.Message:
			g.receive(event)
		case client.PeerLeft:
			if seat, ok := g.seats[event.Peer]; ok {
				delete(g.seats, event.Peer)
				delete(g.runners, seat)
				g.board.Scores[seat] = 0
			}
		case client.RoomClosed:
			return event.Err
		}
	}

	own := g.runners[g.room.Seat()]
	own = runner{own.Tick + 1, point{(own.At.X + g.heading.X + width) % width, (own.At.Y + g.heading.Y + height) % height}}
	g.runners[g.room.Seat()] = own
	g.broadcast(client.Unreliable, own)

	if g.room.Host() == g.room.Self() {
		for seat, runner := range g.runners {
			if runner.At == g.board.Coin {
				g.board.Scores[seat]++
				g.board.Coin = point{rand.N(width), rand.N(height)}
			}
		}
		if news || g.board != before {
			g.broadcast(client.Reliable, g.board)
		}
	}
	return nil
}

// receive ignores whatever is malformed, overtaken, or not its sender's to say.
func (g *game) receive(event client.Event) {
	var moved runner
	var decided board
	switch seat, seated := g.seats[event.Peer]; {
	case event.Channel == client.Unreliable && seated:
		if json.Unmarshal(event.Data, &moved) == nil && moved.At.onField() && moved.Tick > g.runners[seat].Tick {
			g.runners[seat] = moved
		}
	case event.Channel == client.Reliable && event.Peer == g.room.Host():
		if json.Unmarshal(event.Data, &decided) == nil && decided.Coin.onField() {
			g.board = decided
		}
	}
}

// broadcast may pass over a peer that is far behind, whom the next state puts right.
func (g *game) broadcast(channel client.Channel, state any) {
	data, _ := json.Marshal(state)
	_ = g.room.Broadcast(channel, data)
}
