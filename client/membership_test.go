package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

// agree fails unless every player sees this host, and these players in the same seats.
func agree(t *testing.T, host *roomtest.Player, players ...*roomtest.Player) {
	t.Helper()
	equal(t, "the host's members", len(host.Room.Members()), len(players))
	for _, player := range players {
		equal(t, "host", player.Room.Host(), host.ID())
		equal(t, "members", fmt.Sprint(player.Room.Members()), fmt.Sprint(host.Room.Members()))
	}
}

func TestMeshAndStar(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		mesh := world.Room(5, config)
		talk(t, mesh[2], mesh[4])
		agree(t, mesh[0], mesh...)
		config.Star = true
		star := world.Room(3, config)
		equal(t, "further events in a star", len(drain(star[1].Room, time.Minute)), 0)
		wantError(t, star[1].Room.Send(star[2].ID(), client.Reliable, nil), client.ErrNoPeer)
		agree(t, star[0], star...)
	})
}

func TestSeatsHoldUnderSimultaneousJoins(t *testing.T) {
	inBothKinds(t, roomtest.Config{Jitter: 10 * time.Millisecond}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		config.MaxPlayers = 4
		text := newPlayer(world).MustHost(config).Invite()
		var attempts []*client.Pending
		for range 10 {
			attempts = append(attempts, newPlayer(world).StartJoin(t.Context(), text))
		}
		var seats []int
		for _, attempt := range attempts {
			<-attempt.Done()
			if room, err := attempt.Result(); err == nil {
				seats = append(seats, room.Seat())
			} else {
				wantError(t, err, client.ErrRoomFull)
			}
		}
		slices.Sort(seats)
		equal(t, "seats", fmt.Sprint(seats), "[1 2 3]")
	})
}

func TestSeatsStayAndAreReused(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(3, client.RoomConfig{})
		must(t, players[1].Room.Leave(t.Context()))
		equal(t, "newcomer's seat", newPlayer(world).MustJoin(players[0].Room.Invite()).Seat(), 1)
		equal(t, "old seat", players[2].Room.Seat(), 2)
	})
}

func TestApproval(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		host := playerWith(world, client.Config{Approve: func(ctx context.Context, _ string, joiner client.Member) bool {
			metadata := joiner.Metadata
			if string(metadata) == "undecided" {
				<-ctx.Done()
			}
			time.Sleep(2 * time.Second)
			return string(metadata) != "foe"
		}})
		text := host.MustHost(config).Invite()
		undecided := playerWith(world, client.Config{Metadata: []byte("undecided")}).StartJoin(t.Context(), text)
		_, err := playerWith(world, client.Config{Metadata: []byte("foe")}).Join(t.Context(), text)
		wantError(t, err, client.ErrDeclined)
		friend := playerWith(world, client.Config{Metadata: []byte("friend")})
		admit(t, host, friend, text)
		<-undecided.Done()
		_, err = undecided.Result()
		wantError(t, err, client.ErrDeclined)
		time.Sleep(time.Minute)
		agree(t, host, host, friend)

		// A successor that cannot ask admits nobody.
		must(t, host.Room.Leave(t.Context()))
		friend.Await(client.HostChanged)
		_, err = newPlayer(world).Join(t.Context(), text)
		wantError(t, err, client.ErrRoomLocked)
	})
}

func TestLockReplaceAndRemove(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(3, client.RoomConfig{})
		host, member, unwanted := players[0], players[1], players[2]
		first := host.Room.Invite()
		wantError(t, member.Room.SetLocked(true), client.ErrNotHost)
		must(t, host.Room.SetLocked(true))
		refused(t, newPlayer(world), first, client.ErrRoomLocked)
		must(t, host.Room.SetLocked(false))

		second, err := host.Room.ReplaceInvite()
		must(t, err)
		refused(t, newPlayer(world), first, client.ErrInviteReplaced)
		equal(t, "the member's invite", unwanted.Room.Invite(), second)

		must(t, host.Room.Remove(unwanted.ID()))
		wantError(t, unwanted.Await(client.RoomClosed).Err, client.ErrRemoved)
		equal(t, "at the host", host.Await(client.PeerLeft).Cause, client.Removed)
		equal(t, "at the member", member.Await(client.PeerLeft).Peer, unwanted.ID())
		time.Sleep(2 * time.Second)
		refused(t, newPlayer(world), second, client.ErrInviteReplaced)
		refused(t, unwanted, host.Room.Invite(), client.ErrRemoved)
		admit(t, host, newPlayer(world), member.Room.Invite())
	})
}

func TestMetadata(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		config.Metadata = []byte("lobby")
		named := func(name string) *roomtest.Player { return playerWith(world, client.Config{Metadata: []byte(name)}) }
		host, a, b := named("host"), named("a"), named("b")
		room := a.MustJoin(host.MustHost(config).Invite())
		equal(t, "at once", string(room.Metadata())+string(room.Peers()[0].Metadata), "lobbyhost")
		admit(t, host, b, host.Room.Invite())
		peer, _ := b.Room.Peer(b.Await(client.PeerJoined).Peer)
		equal(t, "a member's", string(peer.Metadata), "a")

		must(t, host.Room.SetRoomMetadata([]byte("racing")))
		equal(t, "room's", string(b.Await(client.MetadataChanged).Data), "racing")
		for n := range 1000 {
			must(t, a.Room.SetMetadata(fmt.Append(nil, n)))
		}
		events := drain(b.Room, time.Second)
		equal(t, "latest", string(events[len(events)-1].Data), "999")
		wantError(t, a.Room.SetMetadata(make([]byte, client.MaxMetadataBytes+1)), client.ErrTooLarge)
		agree(t, host, host, a, b)
	})
}

func TestMisbehavingMemberIsDropped(t *testing.T) {
	send := func(raw []byte) func(*client.Room, client.PeerID) {
		return func(room *client.Room, to client.PeerID) { room.SendControl(to, raw) }
	}
	for name, misbehave := range map[string]func(*client.Room, client.PeerID){
		"malformed":        send([]byte{0xff, 0x00}),
		"oversized frame":  send(make([]byte, 1<<20)),
		"oversized field":  send(client.OversizedMetadata),
		"malformed signal": send(client.MalformedSignal),
		"forged roster":    send(client.SomeoneElsesRoster),
		"flood": func(room *client.Room, to client.PeerID) {
			for range 10_000 {
				room.SendControl(to, client.FollowFrame)
			}
		},
	} {
		for victim, role := range []string{"host", "member"} {
			t.Run(name+" at the "+role, func(t *testing.T) {
				inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
					players := world.Room(3, client.RoomConfig{})
					misbehave(players[2].Room, players[victim].ID())
					left := players[victim].Await(client.PeerLeft)
					equal(t, "who and why", fmt.Sprint(left.Peer, left.Cause, left.Err != nil), fmt.Sprint(players[2].ID(), client.Misbehaved, true))
					equal(t, "rejoins", count(drain(players[victim].Room, time.Minute), client.PeerJoined), 0)
					talk(t, players[0], players[1])
					equal(t, "host", players[1].Room.Host(), players[0].ID())
				})
			})
		}
	}
}

func TestMemberCannotTakeOverOrRemove(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(3, client.RoomConfig{})
		for _, victim := range []*roomtest.Player{players[0], players[2]} {
			players[1].Room.SendUsurpingRoster(victim.ID())
			players[1].Room.SendControl(victim.ID(), client.RemovedFrame)
			equal(t, "events", len(drain(victim.Room, time.Minute)), 0)
		}
		agree(t, players[0], players...)
	})
}

func TestMatchFromARoomWithEveryServerDown(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		skews := []time.Duration{0, 7 * time.Second, -3 * time.Minute, 0}
		var players []*roomtest.Player
		for _, skew := range skews {
			players = append(players, world.Player(roomtest.PlayerConfig{MachineConfig: roomtest.MachineConfig{ClockSkew: skew}}))
		}
		world.Gather(client.RoomConfig{}, players...)
		world.Servers[0].Stop()
		must(t, players[0].Room.ProposeMatch())
		var configs []client.MatchConfig
		for _, player := range players {
			configs = append(configs, *player.Await(client.MatchProposed).Match)
		}
		var matches []*client.Room
		within(t, 20*rtt, func() {
			var errs []error
			matches, errs = runMatch(t, players, func(i int) client.MatchConfig { return configs[i] })
			must(t, errors.Join(errs...))
		})
		for i, match := range matches {
			equal(t, "seat", match.Seat(), i)
			equal(t, "start is ahead", match.StartsAt().After(time.Now()), true)
			equal(t, "start", match.StartsAt().Sub(matches[0].StartsAt()).Round(time.Millisecond), 0)
			equal(t, "links", len(match.Peers()), 3)
			for _, peer := range match.Peers() {
				equal(t, "clock offset", peer.ClockOffset.Round(time.Millisecond), skews[peer.Seat]-skews[i])
			}
		}
		talk(t, players[1], players[3])
		players[1].Room, players[3].Room = matches[1], matches[3]
		talk(t, players[1], players[3])
		must(t, matches[1].Leave(t.Context()))
		equal(t, "cause", players[3].Await(client.PeerLeft).Cause, client.Left)
	})
}

// runMatch has the players call Match, a little apart.
func runMatch(t *testing.T, players []*roomtest.Player, config func(int) client.MatchConfig) ([]*client.Room, []error) {
	matches, errs, done := make([]*client.Room, len(players)), make([]error, len(players)), make(chan struct{})
	for i, player := range players {
		go func() {
			time.Sleep(time.Duration(len(players)-i) * rtt)
			matches[i], errs[i] = player.Match(t.Context(), config(i))
			done <- struct{}{}
		}()
	}
	for range players {
		<-done
	}
	return matches, errs
}

func TestMatchFromAnID(t *testing.T) {
	for _, blocked := range []bool{false, true} {
		inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
			players := []*roomtest.Player{newPlayer(world), newPlayer(world), newPlayer(world), newPlayer(world)}
			config := client.MatchConfig{ID: fmt.Sprintf(" %064X\n", 0xabc)}
			for _, player := range players {
				config.Players = append(config.Players, player.ID())
			}
			if blocked {
				world.Partition(players[1].Machine, players[3].Machine)
			}
			_, errs := runMatch(t, players, func(int) client.MatchConfig { return config })
			for _, err := range errs {
				if failure, _ := errors.AsType[*client.MatchError](err); !blocked {
					must(t, err)
				} else {
					equal(t, "missing", fmt.Sprint(failure.Missing), fmt.Sprint([][2]client.PeerID{{players[1].ID(), players[3].ID()}}))
				}
			}
		})
	}
}

func TestPeerJoinedCarriesMetadataAfterThePeerHasGone(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		named := func(name string) *roomtest.Player { return playerWith(world, client.Config{Metadata: []byte(name)}) }
		host, member, visitor := named("host"), named("member"), named("visitor")
		world.Gather(config, host, member)
		visitor.MustJoin(host.Room.Invite())
		for _, name := range []string{"host", "member"} {
			equal(t, "name", string(visitor.Await(client.PeerJoined).Data), name)
		}
		time.Sleep(time.Second)
		must(t, visitor.Room.Close())
		for _, player := range []*roomtest.Player{host, member} {
			equal(t, "name", string(player.Await(client.PeerJoined).Data), "visitor")
		}
	})
}
