package client_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

// inBothForms runs test with a host, and its code as an invite and then as a short code.
func inBothForms(t *testing.T, test func(t *testing.T, world *roomtest.World, host *roomtest.Player, code string)) {
	t.Helper()
	for name, short := range map[string]bool{"invite": false, "short code": true} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, privateWorld, func(t *testing.T, world *roomtest.World) {
				host, _ := tokenHolder(world)
				host.MustHost(client.RoomConfig{})
				code := mint(t, host, client.CodeConfig{Short: short})
				if short {
					test(t, world, host, code.Short)
				} else {
					test(t, world, host, code.Invite)
				}
			})
		})
	}
}

func TestJoinWithADeadCodeCostsOneFailure(t *testing.T) {
	inBothForms(t, func(t *testing.T, world *roomtest.World, host *roomtest.Player, dead string) {
		must(t, host.Room.Leave(t.Context()))
		good, guest := host.MustHost(client.RoomConfig{}).Invite(), newPlayer(world)
		join := func(text string) error {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			defer cancel()
			defer time.Sleep(time.Second) // The server sees the request end.
			_, err := guest.Join(ctx, text)
			return err
		}
		for range 5 {
			wantError(t, join(dead), client.ErrRoomNotFound)
		}
		err := join(dead)
		wantError(t, err, client.ErrTooManyFailures)
		wantError(t, err, client.ErrRateLimited)
		equal(t, "advice on a setting that cannot help", strings.Contains(err.Error(), "RATE_LIMIT_PER_MIN"), false)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err = guest.Join(ctx, good)
		must(t, err)
	})
}

func TestCodeWaitsForItsHostUntilTheDeadline(t *testing.T) {
	inBothForms(t, func(t *testing.T, world *roomtest.World, host *roomtest.Player, code string) {
		world.Servers[0].Stop()
		host.SetOffline(true)
		world.Servers[0].Start()
		start := time.Now()
		_, err := newPlayer(world).Join(t.Context(), code)
		wantError(t, err, client.ErrRoomNotFound)
		wantError(t, err, context.DeadlineExceeded)
		equal(t, "wait without a deadline", time.Since(start).Round(time.Second), 10*time.Second)

		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		join := newPlayer(world).StartJoin(ctx, code)
		time.Sleep(time.Minute)
		host.SetOffline(false)
		<-join.Done()
		_, err = join.Result()
		must(t, err)
	})
}

func TestSuccessorMintsOnlyWithAToken(t *testing.T) {
	inWorld(t, privateWorld, func(t *testing.T, world *roomtest.World) {
		host, _ := tokenHolder(world)
		holder, _ := tokenHolder(world)
		tokenless := newPlayer(world)
		world.Gather(client.RoomConfig{}, host, holder, tokenless)
		must(t, host.Room.Leave(t.Context()))
		tokenless.Await(client.HostChanged)
		newPlayer(world).MustJoin(mint(t, holder, client.CodeConfig{}).Invite)
		must(t, holder.Room.Leave(t.Context()))
		tokenless.Await(client.HostChanged)
		for _, short := range []bool{false, true} {
			_, err := tokenless.Room.MintCode(client.CodeConfig{Short: short})
			wantError(t, err, client.ErrTokenRequired)
		}
		equal(t, "codes", len(tokenless.Room.Codes()), 1)
	})
}
