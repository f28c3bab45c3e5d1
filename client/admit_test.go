package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

func TestSlowApproval(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		host := playerWith(world, client.Config{Approve: func(ctx context.Context, _ string, _ client.Member) bool {
			select {
			case <-time.After(28 * time.Second):
			case <-ctx.Done():
			}
			return true
		}})
		invite := host.MustHost(config).Invite()
		hurried, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		pending := newPlayer(world).StartJoin(hurried, invite)
		time.Sleep(2 * time.Second)
		equal(t, "undecided", pending.Progress().Undecided, true)
		<-pending.Done()
		_, err := pending.Result()
		wantError(t, err, client.ErrUndecided)
		within(t, 30*time.Second, func() { admit(t, host, newPlayer(world), invite) })
	})
}

// stuck starts a join that has its seat, but no path to the host.
func stuck(t *testing.T, world *roomtest.World, host *roomtest.Player) *client.Pending {
	t.Helper()
	joiner := newPlayer(world)
	world.Partition(joiner.Machine, host.Machine)
	pending := joiner.StartJoin(t.Context(), host.Room.Invite())
	time.Sleep(2 * time.Second)
	return pending
}

func TestJoinInProgressEndsWithALockOrANewInvite(t *testing.T) {
	for want, bar := range map[error]func(*client.Room) error{
		client.ErrRoomLocked:     func(room *client.Room) error { return room.SetLocked(true) },
		client.ErrInviteReplaced: func(room *client.Room) error { _, err := room.ReplaceInvite(); return err },
	} {
		inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
			host := world.Room(1, client.RoomConfig{})[0]
			pending := stuck(t, world, host)
			must(t, bar(host.Room))
			<-pending.Done()
			_, err := pending.Result()
			wantError(t, err, want)
		})
	}
}

func TestCancelledJoinGivesUpItsSeat(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		config.MaxPlayers = 2
		host := world.Room(1, config)[0]
		stuck(t, world, host).Cancel()
		admit(t, host, newPlayer(world), host.Room.Invite())
	})
}

func TestJoiningAgainAtOnce(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		host, player := world.Room(1, config)[0], newPlayer(world)
		pending := player.StartJoin(t.Context(), host.Room.Invite())
		time.Sleep(rtt)
		pending.Cancel()
		admit(t, host, player, host.Room.Invite())
		must(t, host.Room.Disconnect(player.ID()))
		player.Await(client.RoomClosed)
		admit(t, host, player, host.Room.Invite())
	})
}

func TestMembersCannotGetAnotherTakenForAFlooder(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(4, client.RoomConfig{})
		host, victim := players[0], players[1]
		for _, sender := range players[2:] {
			frame := sender.Room.LargeSignalFrame(sender.Key, host.ID())
			for range 35 { // Within each sender's own limit.
				sender.Room.SendControl(victim.ID(), frame)
				time.Sleep(rtt)
			}
		}
		equal(t, "links lost", count(drain(host.Room, 5*time.Second), client.PeerLeft), 0)
	})
}

func TestChangingMetadataCostsNoRosters(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		var players []*roomtest.Player
		for range 12 {
			players = append(players, playerWith(world, client.Config{Metadata: make([]byte, 1000)}))
		}
		world.Gather(client.RoomConfig{Star: true}, players...)
		time.Sleep(time.Second)
		world.SetConditions(roomtest.Config{RTT: rtt, Bandwidth: 2e6})
		for n := range 50 {
			must(t, players[5].Room.SetMetadata([]byte{byte(n)}))
			within(t, 2*rtt, func() { talk(t, players[0], players[1]) })
			time.Sleep(rtt)
		}
		time.Sleep(time.Second)
		agree(t, players[0], players...)
	})
}

func TestMatchListsMustAgree(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := []*roomtest.Player{newPlayer(world), newPlayer(world)}
		ids := []client.PeerID{players[0].ID(), players[1].ID(), newPlayer(world).ID()}
		_, errs := runMatch(t, players, func(i int) client.MatchConfig {
			return client.MatchConfig{ID: strings.Repeat("ab", 32), Players: ids[:2+i]}
		})
		wantError(t, errs[0], context.DeadlineExceeded)
		wantError(t, errs[1], client.ErrInvalidConfig)
	})
}

func TestProposedMatchCanBeTriedAgain(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(3, client.RoomConfig{})
		world.Servers[0].Stop()
		must(t, players[0].Room.ProposeMatch())
		var configs []client.MatchConfig
		for _, player := range players {
			configs = append(configs, *player.Await(client.MatchProposed).Match)
		}
		config := func(i int) client.MatchConfig { return configs[i] }
		_, errs := runMatch(t, players[:2], config)
		wantError(t, errs[0], context.DeadlineExceeded)
		_, errs = runMatch(t, players, config)
		must(t, errors.Join(errs...))
	})
}

func TestRelayOnlyWithoutARelayFailsAtOnce(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		invite := world.Room(1, client.RoomConfig{})[0].Room.Invite()
		player := playerWith(world, client.Config{ICE: client.ICEConfig{RelayOnly: true}})
		within(t, time.Second, func() {
			refused(t, player, invite, client.ErrNoPath)
			_, err := player.Host(t.Context(), client.RoomConfig{})
			wantError(t, err, client.ErrNoPath)
		})
	})
}
