package client_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

// halves returns a room of four that has split into two rooms of two.
func halves(world *roomtest.World, config client.RoomConfig) (players []*roomtest.Player, heal func()) {
	players = world.Room(4, config)
	heal = split(world, players[:2], players[2:])
	time.Sleep(time.Minute)
	return players, heal
}

func TestSidesReuniteThoughTheInviteWasReplaced(t *testing.T) {
	for _, hosts := range [][]int{{0}, {2}, {0, 2}} {
		t.Run(fmt.Sprint(hosts), func(t *testing.T) {
			inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
				players, heal := halves(world, client.RoomConfig{})
				for _, host := range hosts {
					_, err := players[host].Room.ReplaceInvite()
					must(t, err)
				}
				heal()
				time.Sleep(30 * time.Second)
				agree(t, players[0], players...)
			})
		})
	}
}

func TestGuestThatCannotMoveIsToldSo(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players, heal := halves(world, client.RoomConfig{})
		guest := guestOf(t, world, players[2], mint(t, players[2], client.CodeConfig{}))
		heal()
		wantError(t, guest.Await(client.RoomClosed).Err, client.ErrHostLeft)
		agree(t, players[0], players...)
	})
}

func TestVanishedMemberCanBeRemovedAndIsForgotten(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(3, client.RoomConfig{})
		host, invite := players[0], players[0].Room.Invite()
		for _, player := range players[1:] {
			player.SetOffline(true)
			host.Await(client.PeerLeft)
			_ = player.Room.Close()
			player.SetOffline(false)
		}
		must(t, host.Room.Remove(players[1].ID()))
		refused(t, players[1], invite, client.ErrRemoved)
		time.Sleep(10 * time.Minute)
		refused(t, players[2], invite, client.ErrInviteReplaced)
	})
}

func TestDismissalDuringAnOutageIsLearned(t *testing.T) {
	for _, outage := range []time.Duration{2 * time.Second, 30 * time.Second} {
		for want, dismiss := range map[error]func(*client.Room, client.PeerID) error{
			client.ErrRemoved: (*client.Room).Remove, client.ErrDisconnected: (*client.Room).Disconnect,
		} {
			inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
				players := world.Room(3, config)
				players[2].SetOffline(true)
				must(t, dismiss(players[0].Room, players[2].ID()))
				time.Sleep(outage)
				players[2].SetOffline(false)
				wantError(t, players[2].Await(client.RoomClosed).Err, want)
				agree(t, players[0], players[:2]...)
			})
		}
	}
}

func TestHostsSlowGoodbyeSplitsNobody(t *testing.T) {
	for slow := 1; slow <= 2; slow++ {
		inWorld(t, roomtest.Config{Bandwidth: 1e6}, func(t *testing.T, world *roomtest.World) {
			players := world.Room(3, client.RoomConfig{})
			must(t, players[0].Room.Send(players[slow].ID(), client.Reliable, make([]byte, 3<<20)))
			must(t, players[0].Room.Leave(t.Context()))
			for _, player := range players[1:] {
				equal(t, "links lost", count(drain(player.Room, 5*time.Second), client.PeerLeft), 1)
			}
			agree(t, players[1], players[1:]...)
		})
	}
}
