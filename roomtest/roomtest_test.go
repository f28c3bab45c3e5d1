package roomtest_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

func TestScoreSurvivesAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := roomtest.New(t, roomtest.Config{RTT: 80 * time.Millisecond, Loss: 0.02, TURN: true})
		host := world.Player(roomtest.PlayerConfig{})
		phone := world.Player(roomtest.PlayerConfig{MachineConfig: roomtest.MachineConfig{NAT: roomtest.Symmetric}})
		world.Gather(client.RoomConfig{}, host, phone)

		heal := world.Partition(host.Machine, phone.Machine)
		if err := phone.Room.Broadcast(client.Reliable, []byte("3:1")); err != nil {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Second)
		heal()

		if got := host.Await(client.Message); string(got.Data) != "3:1" {
			t.Fatalf("got %q", got.Data)
		}
	})
}

func TestConditionsApply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := roomtest.New(t, roomtest.Config{})
		players := world.Room(2, client.RoomConfig{})
		oneWay := func(config roomtest.Config) time.Duration {
			time.Sleep(time.Second)
			world.SetConditions(config)
			sent := time.Now()
			if err := players[0].Room.Broadcast(client.Reliable, make([]byte, 1000)); err != nil {
				t.Fatal(err)
			}
			return players[1].Await(client.Message).At.Sub(sent)
		}
		if took := oneWay(roomtest.Config{RTT: 200 * time.Millisecond}); took != 100*time.Millisecond {
			t.Errorf("half of a 200 ms round trip took %v", took)
		}
		if took := oneWay(roomtest.Config{Bandwidth: 80_000}); took < 100*time.Millisecond {
			t.Errorf("8,000 bits at 80,000 a second took %v", took)
		}
	})
}

func TestSeedDecidesKeys(t *testing.T) {
	id := func(seed uint64) client.PeerID {
		return roomtest.New(t, roomtest.Config{Seed: seed}).Player(roomtest.PlayerConfig{}).ID()
	}
	if first, again, other := id(1), id(1), id(2); first != again || first == other {
		t.Fatalf("seeds 1, 1 and 2 gave %s, %s and %s", first, again, other)
	}
}

// stopper is a test whose Fatalf panics with its message.
type stopper struct{ *testing.T }

func (stopper) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func TestMistakesAreNamed(t *testing.T) {
	for says, mistake := range map[string]func(*roomtest.World){
		"Loss must be from 0 to 1": func(w *roomtest.World) { w.SetConditions(roomtest.Config{Loss: 5}) },
		"has no room":              func(w *roomtest.World) { w.Player(roomtest.PlayerConfig{}).Await(client.Message) },
		"needs a player":           func(w *roomtest.World) { w.Room(0, client.RoomConfig{}) },
	} {
		synctest.Test(t, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, says) {
					t.Errorf("got %q, want %q", got, says)
				}
			}()
			mistake(roomtest.New(stopper{t}, roomtest.Config{}))
		})
	}
}
