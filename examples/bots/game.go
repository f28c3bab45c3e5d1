// Package bots is a tiny game, here for the sake of its test: game_test.go has
// bots play it on roomtest's virtual network.
package bots

import (
	"encoding/binary"
	"errors"

	"github.com/roomlink/roomlink/client"
)

// Game is one player's scoreboard. Each player keeps its own score, and tells the others.
type Game struct {
	room   *client.Room
	Scores map[client.PeerID]uint32
}

// New starts a game in a room whose events have not been read.
func New(room *client.Room) *Game {
	return &Game{room, map[client.PeerID]uint32{room.Self(): 0}}
}

// Tick plays one frame.
func (g *Game) Tick(scored bool) (err error) {
	for event := range g.room.Poll() {
		switch {
		case event.Kind == client.PeerJoined:
			// A peer that has gone again since this event needs no score.
			if failed := g.room.Send(event.Peer, client.Reliable, g.ownScore()); !errors.Is(failed, client.ErrNoPeer) {
				err = errors.Join(err, failed)
			}
		case event.Kind == client.Message && len(event.Data) == 4:
			g.Scores[event.Peer] = binary.BigEndian.Uint32(event.Data)
		case event.Kind == client.PeerLeft:
			delete(g.Scores, event.Peer)
		}
	}
	if !scored {
		return err
	}
	g.Scores[g.room.Self()]++
	return errors.Join(err, g.room.Broadcast(client.Reliable, g.ownScore()))
}

func (g *Game) ownScore() []byte {
	return binary.BigEndian.AppendUint32(nil, g.Scores[g.room.Self()])
}
