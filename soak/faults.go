//go:build linux

package main

import (
	"context"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"github.com/roomlink/roomlink/internal/pause"
)

const (
	longestUptime   = 30 * time.Second
	longestDowntime = 4 * time.Second
	// portPatience is how long a restarted server waits for its port, which
	// another socket may have been given meanwhile.
	portPatience = 30 * time.Second
)

// outage is the latest time in which something was down.
type outage struct {
	on    bool
	ended time.Time
}

func (o *outage) set(on bool) {
	if o.on && !on {
		o.ended = time.Now()
	}
	o.on = on
}

// touches reports whether the outage reaches into the time since then.
func (o *outage) touches(since time.Time) bool { return o.on || o.ended.After(since) }

// uptime is shorter in a short round, so that each has its faults.
func uptime(round context.Context, random *rand.Rand) func() time.Duration {
	end, _ := round.Deadline()
	most := min(longestUptime, time.Until(end))
	return func() time.Duration { return upTo(random, most) }
}

// restartServers leaves both servers running when the round ends.
func (c *churn) restartServers(round context.Context, random *rand.Rand) error {
	v := c.shaky
	mark := func(down []*server) {
		defer c.lock()()
		v.dark.set(len(down) == len(v.servers))
		v.noRelay.set(len(down) > 0 && down[0].relays)
	}
	for next := uptime(round, random); pause.For(round, next()); {
		down := [][]*server{v.servers[:1], v.servers[1:], v.servers}[random.IntN(3)]
		if mark(down); len(down) > 1 {
			c.count("fault: both servers down at once")
		}
		for _, s := range down {
			signal := []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}[random.IntN(2)]
			if err := s.stop(signal); err != nil {
				return err
			}
			c.count("fault: server " + signal.String())
		}
		pause.For(round, upTo(random, longestDowntime))
		for _, s := range down {
			giveUp := time.Now().Add(portPatience)
			for err := c.startServer(s); err != nil; err = c.startServer(s) {
				if time.Now().After(giveUp) || !pause.For(c.ctx, time.Second) {
					return err
				}
			}
		}
		mark(nil)
	}
	return nil
}

// killExtra has the extra process play, and replaces it now and then. It stays off
// the measured server, whose relay would hold its ports until they expire.
func (c *churn) killExtra(round context.Context, random *rand.Rand) (err error) {
	var clients sync.WaitGroup
	defer clients.Wait()
	for next := uptime(round, random); err == nil; c.extra, err = c.startPlayer(c.extra.name) {
		if c.seat(round, &clients, c.extra, -1, random, c.shaky, c.shaky); !pause.For(round, next()) {
			return nil
		}
		if err := c.collect(c.extra); err != nil {
			return err
		}
		if err := c.extra.stop(syscall.SIGKILL); err != nil {
			return err
		}
		c.count("fault: player killed")
		clients.Wait()
	}
	return err
}
