package dialer

import (
	"fmt"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
)

// roomClock stops a server from turning time back. A connection adopts its
// server's time when the two clocks disagree, so a dishonest server could
// otherwise make old signals fresh again by closing and answering the next dial
// with an old date.
type roomClock struct {
	told time.Time // by the first server that carried the room
	at   time.Time // on the monotonic clock
}

func (c *roomClock) pin(server time.Time) {
	if c.at.IsZero() {
		c.told, c.at = server.Round(0), time.Now()
	}
}

// check refuses a time that is behind both the room's and this machine's. Where
// those two differ, either may be the one that is right.
func (c *roomClock) check(server, machine time.Time) error {
	if c.at.IsZero() {
		return nil
	}
	if behind := min(c.told.Add(time.Since(c.at)).Sub(server), machine.Sub(server)); behind > wire.Freshness {
		return fmt.Errorf("server's clock is %v behind the room's: correct the server's clock", behind.Round(time.Second))
	}
	return nil
}
