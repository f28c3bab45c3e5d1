package client_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
	"github.com/roomlink/roomlink/server"
)

var (
	privateWorld = roomtest.Config{Private: true}
	managedWorld = roomtest.Config{Managed: true}
)

// tokenHolder returns a player with a new token for the world's first server.
func tokenHolder(world *roomtest.World) (*roomtest.Player, map[string]string) {
	tokens := world.Servers[0].IssueToken()
	return playerWith(world, client.Config{Tokens: tokens}), tokens
}

// logBook collects a log from many goroutines.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBook) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBook) count(text string) int { return strings.Count(b.String(), text) }

func (b *logBook) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(b, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// audited returns config with its servers' log kept.
func audited(config roomtest.Config) (roomtest.Config, *logBook) {
	log := &logBook{}
	config.ServerLogger = log.logger()
	return config, log
}

func TestRoundTripsOfAuthentication(t *testing.T) {
	for name, c := range map[string]struct {
		room      client.RoomConfig
		relayOnly bool
		byID      bool
		extra     float64
	}{
		"invite-only":   {extra: 1},
		"open":          {room: client.RoomConfig{Open: true}, extra: 1},
		"through TURN":  {relayOnly: true, extra: 1},
		"told by a 401": {room: client.RoomConfig{Open: true}, byID: true, extra: 2},
	} {
		t.Run(name, func(t *testing.T) {
			measure := func(private bool) (hosting time.Duration, joining float64) {
				inWorld(t, roomtest.Config{Managed: private, TURN: true}, func(t *testing.T, world *roomtest.World) {
					host := newPlayer(world)
					if private {
						host, _ = tokenHolder(world)
					}
					start := time.Now()
					invite := host.MustHost(c.room).Invite()
					if hosting = time.Since(start).Round(time.Millisecond); c.byID {
						invite = host.Room.ID()
					}
					time.Sleep(time.Second)
					joining = joinToEcho(t, host, playerWith(world, client.Config{ICE: client.ICEConfig{RelayOnly: c.relayOnly}}), invite)
				})
				return hosting, joining
			}
			openHosting, openJoining := measure(false)
			hosting, joining := measure(true)
			equal(t, "time to host", hosting, openHosting)
			equal(t, "extra round trips of a guest", joining-openJoining, c.extra)
		})
	}
}

func TestHostingNeedsAToken(t *testing.T) {
	inBothKinds(t, privateWorld, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		_, err := newPlayer(world).Host(t.Context(), config)
		wantError(t, err, client.ErrTokenRequired)
		s := world.Servers[0]
		inURL := playerWith(world, client.Config{Servers: []string{s.URL + "?token=" + s.IssueToken()[s.URL]}})
		pasted := playerWith(world, client.Config{Tokens: map[string]string{"HTTP://Signal1.test:80": ` "` + s.IssueToken()[s.URL] + "\"\r\n"}})
		for _, host := range []*roomtest.Player{inURL, pasted} {
			guest := newPlayer(world)
			world.Gather(config, host, guest)
			talk(t, host, guest)
		}
	})
}

func TestTokenGoesToItsOriginOnly(t *testing.T) {
	config, log := audited(roomtest.Config{Private: true, Servers: 2})
	inWorld(t, config, func(t *testing.T, world *roomtest.World) {
		host, _ := tokenHolder(world)
		world.Servers[0].Stop()
		_, err := host.Host(t.Context(), client.RoomConfig{})
		wantError(t, err, client.ErrTokenRequired)
		equal(t, "tokens seen by the other server", log.count("token-invalid"), 0)
	})
}

func TestRefusedTokenIsNeitherRetriedNorDropped(t *testing.T) {
	config, log := audited(privateWorld)
	inWorld(t, config, func(t *testing.T, world *roomtest.World) {
		host, _ := tokenHolder(world)
		invite, s := host.MustHost(client.RoomConfig{}).Invite(), world.Servers[0]
		offered := "wrong"
		joiner := playerWith(world, client.Config{Tokens: map[string]string{s.URL: offered}, Logger: log.logger(), RenewToken: func(_ context.Context, url string, cause error) (string, error) {
			if url != s.URL || !errors.Is(cause, client.ErrTokenRefused) {
				t.Errorf("asked for %s, because %v", url, cause)
			}
			return offered, nil
		}})
		for range 3 {
			_, err := joiner.Join(t.Context(), invite)
			wantError(t, err, client.ErrTokenRefused)
			time.Sleep(time.Second)
		}
		equal(t, "requests with it: one upgrade, and one for TURN", log.count("cause=token-invalid"), 2)
		equal(t, "warnings", log.count("token is not accepted"), 1)
		equal(t, "requests without it", log.count("credential-required")+log.count("redemption"), 0)
		offered = s.IssueToken()[s.URL]
		admit(t, host, joiner, invite)
	})
}

func TestGuestsAheadOfTheirHost(t *testing.T) {
	config, log := audited(privateWorld)
	inWorld(t, config, func(t *testing.T, world *roomtest.World) {
		const id = "123e4567-e89b-42d3-a456-426614174000"
		home := world.Machine(roomtest.MachineConfig{})
		_, err := world.Player(roomtest.PlayerConfig{On: home}).Join(t.Context(), id)
		wantError(t, err, client.ErrRoomNotFound)
		var joins []*client.Pending
		for range 8 {
			joins = append(joins, world.Player(roomtest.PlayerConfig{On: home}).StartJoin(t.Context(), id))
			time.Sleep(time.Second)
		}
		host, _ := tokenHolder(world)
		host.MustHost(client.RoomConfig{Open: true, ID: id})
		for _, join := range joins {
			<-join.Done()
			_, err := join.Result()
			must(t, err)
		}
		equal(t, "limited redemptions", log.count("rate-limited")+log.count("too-many-failures"), 0)
	})
}

func TestShortCodes(t *testing.T) {
	for name, private := range map[string]bool{"open server": false, "private server": true} {
		t.Run(name, func(t *testing.T) {
			config, log := audited(roomtest.Config{Private: private, Servers: 2})
			inWorld(t, config, func(t *testing.T, world *roomtest.World) {
				s := world.Servers[1]
				settings := client.Config{Servers: []string{s.URL}}
				if private {
					settings.Tokens = s.IssueToken()
				}
				host := playerWith(world, settings)
				code, err := host.MustHost(client.RoomConfig{}).MintCode(client.CodeConfig{Short: true, Member: true, Lifetime: time.Hour})
				must(t, err)
				guest := newPlayer(world)
				admit(t, host, guest, " "+strings.ToLower(strings.ReplaceAll(code.Short, "-", " "))+"\r\n")
				equal(t, "redemptions", log.count("outcome=granted"), 1)

				s.Stop()
				s.Start()
				time.Sleep(5 * time.Second)
				admit(t, host, newPlayer(world), code.Short)

				time.Sleep(time.Hour)
				_, err = newPlayer(world).Join(t.Context(), code.Short)
				wantError(t, err, client.ErrRoomNotFound)
				_, err = playerWith(world, client.Config{Servers: []string{}}).Join(t.Context(), code.Short)
				wantError(t, err, client.ErrNoRoute)
				equal(t, "signaling outages", count(drain(guest.Room, time.Second), client.SignalingOffline), 1)
			})
		})
	}
}

func TestMembersReturnOnTheirCookie(t *testing.T) {
	config, log := audited(roomtest.Config{Managed: true, TURN: true})
	inWorld(t, config, func(t *testing.T, world *roomtest.World) {
		host, _ := tokenHolder(world)
		member := newPlayer(world)
		world.Gather(client.RoomConfig{}, host, member)
		world.Servers[0].Stop()
		member.Await(client.SignalingOffline)
		world.Servers[0].Start()
		member.Await(client.SignalingOnline)
		equal(t, "redemptions", log.count("redemption"), 1)

		_, err := host.Room.ReplaceInvite()
		must(t, err)
		equal(t, "events of a member whose code is replaced", len(drain(member.Room, 10*time.Second)), 0)
		equal(t, "redemptions", log.count("outcome=granted"), 2)
		admit(t, host, newPlayer(world), member.Room.Invite())
	})
}

func TestProposedMatchThroughAPrivateRelay(t *testing.T) {
	inWorld(t, roomtest.Config{Managed: true, TURN: true}, func(t *testing.T, world *roomtest.World) {
		host, _ := tokenHolder(world)
		hidden := client.Config{ICE: client.ICEConfig{RelayOnly: true}}
		players := []*roomtest.Player{host, playerWith(world, hidden), playerWith(world, hidden)}
		world.Gather(client.RoomConfig{}, players...)
		must(t, host.Room.ProposeMatch())
		var forming sync.WaitGroup
		failures := make([]error, len(players))
		for i, player := range players {
			match := *player.Await(client.MatchProposed).Match
			forming.Go(func() { player.Room, failures[i] = player.Match(t.Context(), match) })
		}
		forming.Wait()
		must(t, errors.Join(failures...))
		equal(t, "signaling outages", count(drain(players[1].Room, 3*time.Minute), client.SignalingOffline), 0)
		talk(t, players[1], players[2])
	})
}

func TestUnmanagedRoomOutlivesItsToken(t *testing.T) {
	inWorld(t, privateWorld, func(t *testing.T, world *roomtest.World) {
		s := world.Servers[0]
		tokens, renewals := s.IssueToken(), new(atomic.Int32)
		host := playerWith(world, client.Config{Tokens: tokens, RenewToken: func(context.Context, string, error) (string, error) {
			if renewals.Add(1) == 1 {
				return "", errors.New("not logged in")
			}
			return s.IssueToken()[s.URL], nil
		}})
		member := newPlayer(world)
		world.Gather(client.RoomConfig{}, host, member)
		s.SetTokenState(tokens, server.TokenRevoked)
		wantError(t, host.Await(client.SignalingOffline).Err, client.ErrTokenRefused)
		talk(t, host, member)
		time.Sleep(3 * time.Minute)
		equal(t, "renewals", renewals.Load(), 2)
		admit(t, host, newPlayer(world), host.Room.Invite())
	})
}

func TestWrongTokensAreRefusedUnquoted(t *testing.T) {
	for _, config := range []client.Config{
		{Tokens: map[string]string{"a.test": "hunter2\r\nX: y"}},
		{Tokens: map[string]string{"a.test": "hunter2", "wss://a.test:443/ws": "other"}},
		{Tokens: map[string]string{"ftp://a.test": "hunter2"}},
		{Servers: []string{"a.test?token=hunter2"}, Tokens: map[string]string{"a.test": "other"}},
	} {
		if _, err := client.New(config); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v: %v", config.Tokens, err)
		}
	}
}

func TestHostLogsInAgainWithinOneCall(t *testing.T) {
	inWorld(t, managedWorld, func(t *testing.T, world *roomtest.World) {
		url, token, machine := world.Servers[0].URL, "last-months", world.Machine(roomtest.MachineConfig{})
		logInAgain := func(_ context.Context, server string) (string, error) {
			return world.Servers[0].IssueToken()[server], nil
		}
		host, err := client.New(client.Config{
			Servers: []string{url},
			Tokens:  map[string]string{url: token},
			RenewToken: func(ctx context.Context, server string, _ error) (string, error) {
				return logInAgain(ctx, server)
			},
			Network: machine.Network(),
		})
		must(t, err)
		defer host.Close()
		room, err := host.Host(t.Context(), client.RoomConfig{})
		must(t, err)
		newPlayer(world).MustJoin(room.Invite())
	})
}
