package client_test

import (
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

// joinToEcho returns the round trips from a joiner's start to its first echoed message.
func joinToEcho(t *testing.T, host, joiner *roomtest.Player, invite string) float64 {
	t.Helper()
	start := time.Now()
	must(t, joiner.MustJoin(invite).Send(host.ID(), client.Reliable, []byte("ping")))
	must(t, host.Room.Send(joiner.ID(), client.Reliable, host.Await(client.Message).Data))
	joiner.Await(client.Message)
	return float64(time.Since(start).Round(time.Millisecond)) / float64(rtt)
}

func TestJoinRoundTrips(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		host := newPlayer(world)
		want := 5.5
		if config.Open {
			want = 6.5
		}
		equal(t, "round trips", joinToEcho(t, host, newPlayer(world), host.MustHost(config).Invite()), want)
	})
}
