package bots

import (
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

const tick = 100 * time.Millisecond

// play runs the games for a while. If scoring, the first bot scores on every tick,
// the second on every other one, and so on.
func play(t *testing.T, games []*Game, length time.Duration, scoring bool) {
	t.Helper()
	for frame := range int(length / tick) {
		for i, game := range games {
			if err := game.Tick(scoring && frame%(i+1) == 0); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(tick) // Virtual time: this does not wait.
	}
}

func TestScoresAgreeOnABadNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := roomtest.New(t, roomtest.Config{RTT: 80 * time.Millisecond, Loss: 0.02})
		newBot := func() *roomtest.Player { return world.Player(roomtest.PlayerConfig{}) }
		host, ann, bob, late := newBot(), newBot(), newBot(), newBot()
		invite := host.MustHost(client.RoomConfig{}).Invite()
		games := []*Game{New(host.Room), New(ann.MustJoin(invite)), New(bob.MustJoin(invite))}
		play(t, games, 6*time.Second, true)

		// Two bots cannot reach each other for a while.
		heal := world.Partition(ann.Machine, bob.Machine)
		play(t, games, 3*time.Second, true)
		heal()

		// A fourth comes late, and then the host crashes.
		games = append(games, New(late.MustJoin(invite)))
		play(t, games, 10*time.Second, false)
		host.SetOffline(true)
		games = games[1:]
		play(t, games, 30*time.Second, false)

		want := map[client.PeerID]uint32{ann.ID(): 45, bob.ID(): 30, late.ID(): 0}
		for i, game := range games {
			if !maps.Equal(game.Scores, want) {
				t.Errorf("bot %d has %v, want %v", i, game.Scores, want)
			}
		}
	})
}
