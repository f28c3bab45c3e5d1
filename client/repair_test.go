package client_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

// play has both players send numbered reliable messages 50 times a second, with
// mishap a fifth of the way in. It checks that all arrive, and returns the
// kinds of the other events at b.
func play(t *testing.T, a, b *roomtest.Player, span time.Duration, mishap func()) (others []client.EventKind) {
	t.Helper()
	total := int(span / (20 * time.Millisecond))
	for n := range total {
		if n == total/5 {
			mishap()
		}
		must(t, a.Room.Send(b.ID(), client.Reliable, numbered(n, 100)))
		must(t, b.Room.Send(a.ID(), client.Reliable, numbered(n, 100)))
		time.Sleep(20 * time.Millisecond)
	}
	for _, player := range []*roomtest.Player{a, b} {
		next := 0
		others = nil
		for _, event := range drain(player.Room, 20*time.Second) {
			if event.Kind == client.Message {
				equal(t, "number", numberOf(event.Data), next)
				next++
			} else if event.Peer != "" {
				others = append(others, event.Kind)
			}
		}
		equal(t, "messages", next, total)
	}
	return others
}

func TestVanishedPeer(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		time.Sleep(time.Second)
		players[1].SetOffline(true)
		must(t, players[0].Room.Broadcast(client.Unreliable, nil))
		within(t, time.Second, func() { players[0].Await(client.PeerInterrupted) })
		start, events := time.Now(), drain(players[0].Room, time.Minute)
		equal(t, "events", fmt.Sprint(len(events), events[0].Kind, events[0].Cause), fmt.Sprint(1, client.PeerLeft, client.Lost))
		equal(t, "grace", events[0].At.Sub(start), 15*time.Second)
	})
}

func TestOutageWithinGraceLosesNothing(t *testing.T) {
	for _, outage := range []time.Duration{2 * time.Second, 12 * time.Second} {
		for _, serverDown := range []bool{false, true} {
			inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
				players := world.Room(2, config)
				if serverDown {
					world.Servers[0].Stop()
				}
				others := play(t, players[0], players[1], 5*time.Second, func() {
					time.AfterFunc(outage, world.Partition(players[0].Machine, players[1].Machine))
				})
				equal(t, "events", fmt.Sprint(others), "[peer-interrupted peer-resumed]")
			})
		}
	}
}

func TestMachineOfflineForTenSeconds(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		others := play(t, players[1], players[0], 5*time.Second, func() {
			players[1].SetOffline(true)
			time.AfterFunc(10*time.Second, func() { players[1].SetOffline(false) })
		})
		equal(t, "events", fmt.Sprint(others), "[peer-interrupted peer-resumed]")
	})
}

func TestAddressChangeWithEveryServerDown(t *testing.T) {
	for mover := range 2 {
		inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
			players := world.Room(2, client.RoomConfig{})
			world.Servers[0].Stop()
			play(t, players[0], players[1], 5*time.Second, players[mover].ChangeAddress)
		})
	}
}

func TestBothAddressesChange(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		players := world.Room(2, config)
		others := play(t, players[0], players[1], 5*time.Second, func() {
			players[0].ChangeAddress()
			players[1].ChangeAddress()
		})
		equal(t, "events", fmt.Sprint(others), "[peer-interrupted peer-resumed]")
	})
}

func TestBothSidesRestartICEAtOnce(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		players := world.Room(2, config)
		peer, _ := players[0].Room.Peer(players[1].ID())
		before := peer.Connection.LocalDescription().SDP
		others := play(t, players[0], players[1], 5*time.Second, func() {
			must(t, players[0].Room.RestartICE(players[1].ID()))
			must(t, players[1].Room.RestartICE(players[0].ID()))
		})
		equal(t, "events", fmt.Sprint(others), "[]")
		equal(t, "renegotiated", peer.Connection.LocalDescription().SDP != before, true)
	})
}

func TestHealthyLinksAreNotInterrupted(t *testing.T) {
	for _, config := range []roomtest.Config{{RTT: 600 * time.Millisecond}, {RTT: 5 * time.Millisecond}, {Loss: 0.02, Jitter: 20 * time.Millisecond}} {
		inWorld(t, config, func(t *testing.T, world *roomtest.World) {
			players := world.Room(2, client.RoomConfig{})
			equal(t, "events", fmt.Sprint(play(t, players[0], players[1], 30*time.Second, func() {})), "[]")
			peer, want := players[0].Room.Peers()[0], max(config.RTT, rtt*time.Duration(config.Loss*50))
			if peer.RTT < want || peer.RTT > want+2*config.Jitter || peer.Loss < config.Loss/3 || peer.Loss > config.Loss*3 {
				t.Fatalf("measured RTT %v and loss %v on %+v", peer.RTT, peer.Loss, config)
			}
		})
	}
}

func TestBlockedPairIsReportedRetriedAndForms(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		players := world.Room(2, config)
		host, a, b := players[0], players[1], newPlayer(world)
		heal := world.Partition(a.Machine, b.Machine)
		admit(t, host, b, host.Room.Invite())
		world.Servers[0].Stop() // The rest goes through the room itself.
		equal(t, "unreachable", a.Await(client.PeerUnreachable).Peer, b.ID())
		equal(t, "unreachable", b.Await(client.PeerUnreachable).Peer, a.ID())
		time.Sleep(time.Minute)
		heal()
		a.Await(client.PeerJoined)
		b.Await(client.PeerJoined)
		talk(t, a, b)

		heal = world.Partition(a.Machine, b.Machine)
		equal(t, "cause", a.Await(client.PeerLeft).Cause, client.Unreachable)
		equal(t, "cause", b.Await(client.PeerLeft).Cause, client.Unreachable)
		agree(t, host, host, a, b)
		heal()
		a.Await(client.PeerJoined)
		b.Await(client.PeerJoined)
		talk(t, a, b)
	})
}
