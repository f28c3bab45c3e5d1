package client_test

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
	"github.com/roomlink/roomlink/server"
)

// closesBetween checks that each player's room closes, for cause, so long after start.
func closesBetween(t *testing.T, start time.Time, from, to time.Duration, cause error, players ...*roomtest.Player) {
	t.Helper()
	for _, player := range players {
		events := drain(player.Room, time.Until(start.Add(to+time.Second)))
		if count(events, client.RoomClosed) == 0 {
			t.Fatalf("the room is still open after %v", time.Since(start))
		}
		last := events[len(events)-1]
		wantError(t, last.Err, cause)
		if after := last.At.Sub(start); after < from || after > to {
			t.Fatalf("closed after %v, want %v to %v", after, from, to)
		}
	}
}

// leasedRoom returns a host, its token, and a guest.
func leasedRoom(world *roomtest.World) (host *roomtest.Player, tokens map[string]string, guest *roomtest.Player) {
	host, tokens = tokenHolder(world)
	guest = newPlayer(world)
	world.Gather(client.RoomConfig{}, host, guest)
	return host, tokens, guest
}

func TestRevokedTokenClosesItsRooms(t *testing.T) {
	config, log := audited(managedWorld)
	inWorld(t, config, func(t *testing.T, world *roomtest.World) {
		host, tokens, guest := leasedRoom(world)
		other, _, otherGuest := leasedRoom(world)
		time.Sleep(10 * time.Minute)
		talk(t, host, guest)
		world.Servers[0].SetTokenState(tokens, server.TokenRevoked)
		start := time.Now()
		closesBetween(t, start, 0, 31*time.Second, client.ErrTokenRefused, host)
		closesBetween(t, start, 0, 31*time.Second, client.ErrLeaseEnded, guest)
		time.Sleep(10 * time.Minute)
		_, err := host.Host(t.Context(), client.RoomConfig{})
		wantError(t, err, client.ErrTokenRefused)
		equal(t, "retries", log.count("cause=token-revoked"), 0)
		talk(t, other, otherGuest)
	})
}

func TestTokenRevokedBeforeTheFirstAcknowledgement(t *testing.T) {
	inWorld(t, managedWorld, func(t *testing.T, world *roomtest.World) {
		host, tokens := tokenHolder(world)
		host.MustHost(client.RoomConfig{})
		world.Servers[0].SetTokenState(tokens, server.TokenRevoked)
		closesBetween(t, time.Now(), 0, time.Second, client.ErrTokenRefused, host)
	})
}

func TestSuspendedTokenIsRetriedEverMoreRarely(t *testing.T) {
	config, log := audited(managedWorld)
	inWorld(t, config, func(t *testing.T, world *roomtest.World) {
		host, tokens, guest := leasedRoom(world)
		s := world.Servers[0]
		s.SetTokenState(tokens, server.TokenSuspended)
		closesBetween(t, time.Now(), 0, 31*time.Second, client.ErrTokenSuspended, host)
		last := time.Now()
		closesBetween(t, last, -time.Second, time.Second, client.ErrLeaseEnded, guest)
		for tries, wait := range []int{60, 120, 240, 300, 300} {
			for log.count("cause=token-suspended") == tries {
				time.Sleep(time.Second)
				_, err := host.Host(t.Context(), client.RoomConfig{})
				wantError(t, err, client.ErrTokenSuspended)
			}
			if late := time.Since(last) - time.Duration(wait)*time.Second; late < -time.Second || late > 30*time.Second {
				t.Fatalf("retry %d is %v late", tries+1, late)
			}
			last = time.Now()
		}
		s.SetTokenState(tokens, server.TokenActive)
		time.Sleep(330 * time.Second)
		world.Gather(client.RoomConfig{}, host, guest)
		time.Sleep(5 * time.Minute)
		talk(t, host, guest)
	})
}

func TestUnavailableStoreLetsTheLeaseRunOut(t *testing.T) {
	config, log := audited(managedWorld)
	inWorld(t, config, func(t *testing.T, world *roomtest.World) {
		start := time.Now()
		host, _, guest := leasedRoom(world)
		world.Servers[0].SetStoreDown(true)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		join := newPlayer(world).StartJoin(ctx, host.Room.Invite())
		last := time.Now()
		for tries, wait := range []time.Duration{0, 2 * time.Second, 5 * time.Second, 10 * time.Second, 20 * time.Second} {
			for log.count("path=/ws cause=store-unavailable") == tries && ctx.Err() == nil {
				time.Sleep(rtt)
			}
			// Each try is one upgrade, which takes a few round trips.
			equal(t, "wait before a try", time.Since(last).Truncate(10*rtt), wait)
			last = time.Now()
		}
		time.Sleep(10 * rtt)
		_, err := join.Result()
		wantError(t, err, client.ErrStoreUnavailable)
		talk(t, host, guest)
		closesBetween(t, start, 120*time.Second, 121*time.Second, client.ErrLeaseEnded, host, guest)
		equal(t, "sockets opened", log.count("socket opened"), 2)
	})
}

func TestShortOutagesCostNoRoom(t *testing.T) {
	inWorld(t, roomtest.Config{Managed: true, Servers: 2}, func(t *testing.T, world *roomtest.World) {
		s, tokens := world.Servers[0], world.Servers[1].IssueToken()
		maps.Copy(tokens, s.IssueToken())
		host, guest := playerWith(world, client.Config{Tokens: tokens}), newPlayer(world)
		world.Gather(client.RoomConfig{}, host, guest)
		for _, outage := range [][2]func(){{s.Stop, s.Start}, {func() { s.SetStoreDown(true) }, func() { s.SetStoreDown(false) }}} {
			outage[0]()
			time.Sleep(55 * time.Second)
			outage[1]()
			time.Sleep(3 * time.Minute)
			talk(t, host, guest)
		}
	})
}

func TestLostNoticeEndsTheRoomWithItsLease(t *testing.T) {
	inWorld(t, managedWorld, func(t *testing.T, world *roomtest.World) {
		host, tokens, guest := leasedRoom(world)
		time.Sleep(time.Minute)
		world.Servers[0].SetOffline(true)
		world.Servers[0].SetTokenState(tokens, server.TokenRevoked)
		closesBetween(t, time.Now(), 90*time.Second, 120*time.Second, client.ErrLeaseEnded, host, guest)
	})
}

func TestReplacementTokenStartsItsOwnLease(t *testing.T) {
	inWorld(t, managedWorld, func(t *testing.T, world *roomtest.World) {
		s := world.Servers[0]
		tokens := s.IssueToken()
		host := playerWith(world, client.Config{Tokens: tokens, RenewToken: func(context.Context, string, error) (string, error) {
			return s.IssueToken()[s.URL], nil
		}})
		old := &roomtest.Player{Room: host.MustHost(client.RoomConfig{})}
		time.Sleep(time.Second)
		s.SetTokenState(tokens, server.TokenRevoked)
		start, guest := time.Now(), newPlayer(world)
		world.Gather(client.RoomConfig{}, host, guest)
		closesBetween(t, start, 0, 31*time.Second, client.ErrLeaseEnded, old)
		time.Sleep(5 * time.Minute)
		talk(t, host, guest)
	})
}

func TestSuccessorWithoutATokenEndsWithTheOldLease(t *testing.T) {
	inWorld(t, managedWorld, func(t *testing.T, world *roomtest.World) {
		start := time.Now()
		host, _ := tokenHolder(world)
		a, b := newPlayer(world), newPlayer(world)
		world.Gather(client.RoomConfig{}, host, a, b)
		time.Sleep(40 * time.Second)
		host.SetOffline(true)
		equal(t, "successor", b.Await(client.HostChanged).Peer, a.ID())
		talk(t, a, b)
		closesBetween(t, start, 150*time.Second, 152*time.Second, client.ErrLeaseEnded, b, a)
	})
}

func TestSuccessorRunsOnItsOwnToken(t *testing.T) {
	inWorld(t, managedWorld, func(t *testing.T, world *roomtest.World) {
		host, old := tokenHolder(world)
		successor, own := tokenHolder(world)
		guest := newPlayer(world)
		world.Gather(client.RoomConfig{}, host, successor, guest)
		invite := host.Room.Invite()
		must(t, host.Close())
		guest.Await(client.HostChanged)
		world.Servers[0].SetTokenState(old, server.TokenRevoked)
		time.Sleep(10 * time.Minute)
		talk(t, successor, guest)
		admit(t, successor, newPlayer(world), invite)
		world.Servers[0].SetTokenState(own, server.TokenRevoked)
		closesBetween(t, time.Now(), 0, 31*time.Second, client.ErrLeaseEnded, successor, guest)
	})
}

// patientRoom returns a host and two members whose Grace outlasts any lease.
func patientRoom(world *roomtest.World, star bool, memberTokens map[string]string) (host, a, b *roomtest.Player) {
	patient := func(tokens map[string]string) *roomtest.Player {
		return playerWith(world, client.Config{Tokens: tokens, Grace: 10 * time.Minute})
	}
	host, a, b = patient(world.Servers[0].IssueToken()), patient(memberTokens), patient(memberTokens)
	world.Gather(client.RoomConfig{Star: star}, host, a, b)
	return host, a, b
}

func TestLongGraceDoesNotOutlastTheLease(t *testing.T) {
	for name, c := range map[string]struct{ star, successorLost bool }{
		"mesh": {}, "star": {star: true}, "mesh, successor lost": {successorLost: true}, "star, successor lost": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, managedWorld, func(t *testing.T, world *roomtest.World) {
				start := time.Now()
				host, a, b := patientRoom(world, c.star, nil)
				time.Sleep(time.Second)
				host.SetOffline(true)
				a.SetOffline(c.successorLost)
				closesBetween(t, start, 120*time.Second, 127*time.Second, client.ErrLeaseEnded, a, b)
			})
		})
	}
}

func TestLongGraceLeavesTimeForTheSuccessorsLease(t *testing.T) {
	inWorld(t, managedWorld, func(t *testing.T, world *roomtest.World) {
		host, successor, member := patientRoom(world, false, world.Servers[0].IssueToken())
		guest := playerWith(world, client.Config{Grace: 10 * time.Minute})
		guest.MustJoin(mint(t, host, client.CodeConfig{}).Invite)
		time.Sleep(time.Minute)
		host.SetOffline(true)
		equal(t, "the guest's new hosts", count(drain(guest.Room, 2*time.Minute), client.HostChanged), 1)
		time.Sleep(5 * time.Minute)
		talk(t, successor, member)
	})
}
