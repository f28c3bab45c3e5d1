package roomtest_test

import (
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

// program stands in for the *testing.T that a test would pass.
type program struct{ cleanups []func() }

func (*program) Helper()                           {}
func (*program) Failed() bool                      { return false }
func (*program) Logf(format string, args ...any)   { log.Printf(format, args...) }
func (*program) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }
func (p *program) Cleanup(cleanup func())          { p.cleanups = append(p.cleanups, cleanup) }

func (p *program) end() {
	for _, cleanup := range slices.Backward(p.cleanups) {
		cleanup()
	}
}

func Example() {
	t := new(program)
	defer t.end()

	world := roomtest.New(t, roomtest.Config{RTT: 10 * time.Millisecond})
	players := world.Room(3, client.RoomConfig{})
	if err := players[1].Room.Broadcast(client.Reliable, []byte("hello")); err != nil {
		t.Fatalf("%v", err)
	}
	fmt.Println(string(players[2].Await(client.Message).Data))
	// Output: hello
}
