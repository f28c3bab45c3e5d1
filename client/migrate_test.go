package client_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

func TestHostMigration(t *testing.T) {
	for _, star := range []bool{false, true} {
		for _, crash := range []bool{false, true} {
			t.Run(fmt.Sprintf("star=%t,crash=%t", star, crash), func(t *testing.T) {
				inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
					config.Star = star
					players := world.Room(5, config)
					original := players[0].Room.Invite()
					time.Sleep(time.Second)
					for range 2 {
						old := players[0]
						players = players[1:]
						limit := 3 * time.Second
						if crash {
							old.SetOffline(true)
							limit += 20 * time.Second
						} else {
							must(t, old.Room.Leave(t.Context()))
						}
						for _, player := range players {
							events := drain(player.Room, limit)
							equal(t, "changes of host", count(events, client.HostChanged), 1)
							equal(t, "links lost", count(events, client.PeerLeft), 1)
							limit = time.Millisecond
						}
						agree(t, players[0], players...)
						talk(t, players[0], players[2])
					}
					admit(t, players[0], newPlayer(world), original)
				})
			})
		}
	}
}

func TestFormerHostComesBackByItsOwnInvite(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		players := world.Room(3, config)
		invite := players[0].Room.Invite()
		must(t, players[0].Room.Leave(t.Context()))
		admit(t, players[1], players[0], invite)
		players[0].Await(client.PeerJoined)
		agree(t, players[1], players...)
	})
}

func TestHostAndSuccessorDieTogether(t *testing.T) {
	for _, star := range []bool{false, true} {
		inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
			players := world.Room(4, client.RoomConfig{Star: star})
			time.Sleep(time.Second)
			players[0].SetOffline(true)
			players[1].SetOffline(true)
			equal(t, "new host", players[3].Await(client.HostChanged).Peer, players[2].ID())
			time.Sleep(time.Second)
			agree(t, players[2], players[2:]...)
		})
	}
}

// split cuts every player of one side off from every player of the other.
func split(world *roomtest.World, left, right []*roomtest.Player) (heal func()) {
	var heals []func()
	for _, a := range left {
		for _, b := range right {
			heals = append(heals, world.Partition(a.Machine, b.Machine))
		}
	}
	return func() {
		for _, heal := range heals {
			heal()
		}
	}
}

func TestPartitionHeals(t *testing.T) {
	for name, test := range map[string]struct{ cut, prevails int }{"halves": {2, 0}, "host alone": {1, 1}, "member alone": {3, 0}} {
		t.Run(name, func(t *testing.T) {
			inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
				players := world.Room(4, config)
				time.Sleep(time.Second)
				left, right := players[:test.cut], players[test.cut:]
				heal := split(world, left, right)
				time.Sleep(time.Minute)
				agree(t, left[0], left...)
				agree(t, right[0], right...)
				heal()
				time.Sleep(30 * time.Second)
				agree(t, players[test.prevails], players...)
				talk(t, players[0], players[3])
			})
		})
	}
}

func TestSuccessorCannotTakeMembersWhoReachTheHost(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		players := world.Room(4, config)
		time.Sleep(time.Second)
		heal := world.Partition(players[0].Machine, players[1].Machine)
		equal(t, "changes of host", count(drain(players[2].Room, 2*time.Minute), client.HostChanged), 0)
		agree(t, players[0], players[0], players[2], players[3])
		agree(t, players[1], players[1])
		heal()
		time.Sleep(30 * time.Second)
		agree(t, players[0], players...)
	})
}

func TestAJoinGoesOnWhenTheHostLeavesInTheMiddle(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		players := world.Room(2, config)
		time.Sleep(time.Second)
		pending := newPlayer(world).StartJoin(t.Context(), players[0].Room.Invite())
		for !pending.Progress().Found {
			time.Sleep(time.Millisecond)
		}
		must(t, players[0].Room.Close())
		within(t, 2*time.Second, func() { <-pending.Done() })
		room, err := pending.Result()
		must(t, err)
		equal(t, "host", room.Host(), players[1].ID())
	})
}

func TestAJoinerStaysWhenTheHostLeavesBeforeSeatingIt(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		players := world.Room(2, config)
		for _, late := range []bool{false, true} {
			host, successor, joiner := players[0], players[1], newPlayer(world)
			time.Sleep(time.Second)
			joiner.MustJoin(host.Room.Invite())
			if late {
				time.Sleep(rtt)
			}
			_, seated := host.Room.Member(joiner.ID())
			equal(t, "seated", seated, late)
			must(t, host.Room.Close())
			equal(t, "host", joiner.Await(client.HostChanged).Peer, successor.ID())
			time.Sleep(5 * time.Second)
			talk(t, successor, joiner)
			players = []*roomtest.Player{successor, joiner}
		}
	})
}

func TestAnOldInviteIsQuickWhenItsHostIsBackAsAMember(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		invite := players[0].Room.Invite()
		must(t, players[0].Room.Close())
		players[1].Await(client.HostChanged)
		players[0].MustJoin(players[1].Room.Invite())
		within(t, time.Second, func() { newPlayer(world).MustJoin(invite) })
	})
}

func TestANewcomerPassesOverASuccessorItNeverReached(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		players[1].SetOffline(true)
		newcomer := newPlayer(world)
		newcomer.MustJoin(players[0].Room.Invite())
		time.Sleep(time.Second)
		_ = players[0].Room.Close() // The crashed player confirms nothing.
		within(t, 10*time.Second, func() { equal(t, "host", newcomer.Await(client.HostChanged).Peer, newcomer.ID()) })
	})
}
