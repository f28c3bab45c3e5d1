//go:build !js

package main

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

func TestScoresOutliveTheHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := roomtest.New(t, roomtest.Config{RTT: 30 * time.Millisecond})
		first := world.Player(roomtest.PlayerConfig{}).MustHost(client.RoomConfig{MaxPlayers: seats})
		games := []*game{newGame(first)}
		for range 2 {
			games = append(games, newGame(world.Player(roomtest.PlayerConfig{}).MustJoin(first.Invite())))
		}
		// The last player heads for the coin until everyone has seen it score.
		chaser := games[2]
		chase := func(score int) {
			for ticks, agreed := 0, false; !agreed; ticks++ {
				if ticks > 10*width {
					t.Fatalf("the chaser's board is %+v, want everyone to see it score %d", chaser.board, score)
				}
				at, coin := chaser.runners[2].At, chaser.board.Coin
				chaser.heading, agreed = point{min(max(coin.X-at.X, -1), 1), min(max(coin.Y-at.Y, -1), 1)}, true
				for _, g := range games {
					if err := g.tick(); err != nil {
						t.Fatal(err)
					}
					agreed = agreed && g.board == chaser.board && g.board.Scores[2] >= score && len(g.runners) == len(games)
				}
				time.Sleep(tickInterval)
			}
		}
		chase(2)
		if err := first.Close(); err != nil {
			t.Fatal(err)
		}
		games = games[1:]
		earned := chaser.board.Scores[2]
		chase(0)
		if got := games[0].board.Scores[2]; got < earned {
			t.Errorf("the new host has a score of %d, want %d", got, earned)
		}
		chase(earned + 2)
	})
}

func FuzzRunner(f *testing.F) {
	f.Add([]byte(`{"Tick":6,"At":{"X":32,"Y":0}}`))
	f.Add([]byte(`{"Tick":4,"At":{"X":1,"Y":1}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		g := &game{seats: map[client.PeerID]int{"ann": 1}, runners: map[int]runner{1: {Tick: 5}}}
		g.receive(client.Event{Peer: "ann", Channel: client.Unreliable, Data: data})
		if got := g.runners[1]; !got.At.onField() || got.Tick < 5 {
			t.Errorf("%q takes a runner off the field or back in time: %+v", data, got)
		}
	})
}
