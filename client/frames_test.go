package client_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/roomtest"
)

// Whatever one member sends as a control frame, the others play on under their host.
func FuzzControlFrame(f *testing.F) {
	for _, seed := range [][]byte{client.RemovedFrame, client.FollowFrame, client.MalformedSignal, client.SomeoneElsesRoster} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
			players := world.Room(3, client.RoomConfig{})
			for _, target := range players[:2] {
				players[2].Room.SendControl(target.ID(), raw)
			}
			time.Sleep(time.Second)
			equal(t, "host", players[1].Room.Host(), players[0].ID())
			talk(t, players[0], players[1])
		})
	})
}

// A host may end a member's stay with a control frame, but cannot break the promise
// to it, crash it or leave a goroutine behind. An input patches one of the host's frames.
func FuzzHostFrame(f *testing.F) {
	for kind := range 13 {
		f.Add(uint8(kind), uint16(0), []byte{})
	}
	f.Fuzz(func(t *testing.T, kind uint8, offset uint16, patch []byte) {
		inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
			players := world.Room(2, client.RoomConfig{})
			host, member := players[0].Room, players[1].Room
			frames := host.SampleFrames()
			raw := frames[int(kind)%len(frames)]
			copy(raw[int(offset)%len(raw):], patch)
			host.SendControl(member.Self(), raw)
			time.Sleep(time.Second)
			_ = member.Close()
			events := drain(member, time.Second)
			equal(t, "peers that left", count(events, client.PeerLeft), 1+count(events, client.PeerJoined))
			equal(t, "last event", events[len(events)-1].Kind, client.RoomClosed)
		})
	})
}

func TestLogsAndErrorsHoldNoSecret(t *testing.T) {
	inWorld(t, roomtest.Config{TURN: true}, func(t *testing.T, world *roomtest.World) {
		var log bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug - 4}))
		config := client.Config{Logger: logger, Servers: []string{"ws://nowhere.test/ws?token=hunter2", world.Servers[0].URL + "?token=hunter2"}}
		host, guest := playerWith(world, config), playerWith(world, config)
		world.Gather(client.RoomConfig{MaxPlayers: 2}, host, guest)
		text := host.Room.Invite()
		for _, attempt := range []string{text, text[:len(text)-3], "123e4567-e89b-42d3-a456-426614174000"} {
			_, err := playerWith(world, config).Join(t.Context(), attempt)
			logger.Info(fmt.Sprintf("%v %+v", err, err))
		}
		world.Servers[0].Stop()
		logger.Info(fmt.Sprintf("%+v", drain(guest.Room, time.Minute)))
		world.Servers[0].Start()
		must(t, host.Close())
		must(t, guest.Close())
		logger.Info("done") // Its lock orders the other goroutines' writes before the reads below.

		parsed, err := invite.Parse(text)
		must(t, err)
		secret := parsed.Code.Secret[:]
		for _, form := range []string{"hunter2", text[20:60], hex.EncodeToString(secret), base64.RawStdEncoding.EncodeToString(secret), fmt.Sprintf("%d", secret)} {
			if !strings.Contains(log.String(), "room is full") || strings.Contains(log.String(), form) {
				t.Fatalf("the log lacks the refusal, or shows %q:\n%s", form, &log)
			}
		}
	})
}
