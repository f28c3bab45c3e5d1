//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/rpc"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roomlink/roomlink/internal/pause"
)

const (
	longLivedPlayers = 4
	// After each round everybody leaves, so that samples are comparable.
	longestRound = time.Minute
	longestStay  = 15 * time.Second
)

// churn is the director of a run. The lab's lock guards its venues and owed.
type churn struct {
	*lab
	random *rand.Rand // It only seeds the goroutines' own.
	// The shaky venue's two servers are restarted. The steady one's is measured.
	shaky, steady *venue
	players       []*player
	extra         *player // It is killed now and then.
	owed          owedJoins
}

// venue is a set of servers, and the rooms on them. The first server is the relay.
type venue struct {
	servers []*server
	urls    []string
	// rooms has a place for each of the rooms that are played at a time.
	rooms         []*room
	dark, noRelay outage
	joins         atomic.Int64
}

// room is what the director knows of one.
type room struct {
	invite  string
	members int
	// relayed says that a relay-only player has been in it.
	relayed bool
	// left and crashed are when a member last did so.
	left, crashed time.Time
}

func runChurn(l *lab, length time.Duration, seed uint64) error {
	if length <= 0 {
		return errors.New("-for must be positive")
	}
	fmt.Fprintln(l.out, "Seed", seed)
	c := &churn{lab: l, random: rand.New(rand.NewPCG(seed, 0)), owed: owedJoins{}}
	if err := c.start(); err != nil {
		return err
	}
	rounds := max(minSamples, int(length/longestRound))
	for i := range rounds {
		if err := c.playRound(length / time.Duration(rounds)); err != nil {
			return err
		}
		if err := l.checkpoint(fmt.Sprintf("round %d/%d", i+1, rounds), append(c.players, c.extra)...); err != nil {
			return err
		}
	}
	c.owed.judge(l.findings)
	return nil
}

func (c *churn) start() (err error) {
	const secret = "TURN_SHARED_SECRET=for a relay on loopback only"
	first, steady := &server{name: "relay server", relays: true, env: []string{secret}}, &server{name: "server", relays: true}
	if err := errors.Join(c.startServer(first), c.startServer(steady)); err != nil {
		return err
	}
	second := &server{name: "second server", env: []string{secret, "TURN_URLS=" + first.ready.TURN[0]}}
	if err := c.startServer(second); err != nil {
		return err
	}
	c.shaky = &venue{servers: []*server{first, second}, urls: []string{first.ready.URL, second.ready.URL}, rooms: make([]*room, 2)}
	c.steady = &venue{urls: []string{steady.ready.URL}, rooms: make([]*room, 1)}
	for i := range longLivedPlayers {
		p, err := c.startPlayer(fmt.Sprint("p", i+1))
		if err != nil {
			return err
		}
		c.players = append(c.players, p)
		c.subjects = append(c.subjects, &subject{name: p.name, usage: p.usage, joins: p.joins.Load})
	}
	c.subjects = append(c.subjects, &subject{name: steady.name, usage: steady.usage, joins: c.steady.joins.Load})
	c.extra, err = c.startPlayer("extra")
	return err
}

func (c *churn) fork() *rand.Rand { return rand.New(rand.NewPCG(c.random.Uint64(), 0)) }

func upTo(random *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(random.Float64() * float64(most))
}

func (c *churn) playRound(length time.Duration) error {
	round, cancel := context.WithTimeout(c.ctx, length)
	defer cancel()
	var clients sync.WaitGroup
	for i, p := range c.players {
		c.seat(round, &clients, p, i, c.fork(), c.shaky, c.shaky, c.steady)
	}
	var faults errgroup.Group
	forServers, forExtra := c.fork(), c.fork()
	faults.Go(func() error { return c.restartServers(round, forServers) })
	faults.Go(func() error { return c.killExtra(round, forExtra) })
	err := faults.Wait()
	clients.Wait()
	return errors.Join(err, context.Cause(c.ctx))
}

// seat sets one client going for each venue. The one at relayOnly, if any, is that.
func (c *churn) seat(round context.Context, clients *sync.WaitGroup, p *player, relayOnly int, random *rand.Rand, venues ...*venue) {
	for i, v := range venues {
		seat := Seat{Name: fmt.Sprintf("%s.%d", p.name, i), Servers: slices.Clone(v.urls), RelayOnly: i == relayOnly}
		if i == 1 {
			slices.Reverse(seat.Servers)
		}
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		clients.Go(func() {
			for alive := true; alive && pause.For(round, upTo(random, 300*time.Millisecond)); {
				alive = c.visit(round, p, seat, v, random)
			}
		})
	}
}

// visit is one stay: in a venue's room, or in a new one if that is empty. It
// reports whether the process has lived through it.
func (c *churn) visit(round context.Context, p *player, seat Seat, v *venue, random *rand.Rand) bool {
	place, length := &v.rooms[random.IntN(len(v.rooms))], upTo(random, upTo(random, longestStay))
	renew := random.IntN(10) == 0 // Most invites are old, but one survives only 64 hosts.
	entry := Entry{Stay: seat.Name, Seat: seat, Open: random.IntN(2) == 0, Star: random.IntN(3) == 0}
	entry.CancelAt, _ = round.Deadline()
	c.mu.Lock()
	r := *place
	if r == nil || r.members == 0 {
		r = &room{}
	}
	entry.Invite, r.relayed = r.invite, r.relayed || seat.RelayOnly
	c.mu.Unlock()

	began, invite := time.Now(), ""
	err := p.call("Enter", entry, &invite)
	if _, refused := errors.AsType[rpc.ServerError](err); err != nil && !refused {
		return false
	}
	c.mu.Lock()
	c.record(entry, v.excuse(r, began), err)
	if err == nil {
		if r.members++; r.invite == "" {
			r.invite, *place = invite, r
		} else if renew {
			r.invite = invite
		}
	}
	c.mu.Unlock()
	if err != nil {
		return true
	}
	p.joins.Add(1)
	v.joins.Add(1)

	select {
	case <-time.After(length):
	case <-round.Done():
	case <-p.exited:
	}
	c.mu.Lock()
	r.members, r.left = r.members-1, time.Now()
	c.mu.Unlock()
	if p.call("Leave", entry.Stay, nil) == nil {
		return true
	}
	defer c.lock()()
	r.crashed = time.Now()
	return false
}

// excuse says why an attempt that began then was not owed success, if it was not.
func (v *venue) excuse(r *room, began time.Time) string {
	switch {
	case v.dark.touches(began):
		return "both servers were down"
	case r.relayed && v.noRelay.touches(began):
		return "the relay was down"
	case r.invite != "" && r.members == 0 && r.left.Before(began.Add(grace)):
		return "everybody soon left"
	case began.Before(r.crashed.Add(grace)):
		return "a member was killed"
	}
	return ""
}

func (c *churn) record(entry Entry, excuse string, err error) {
	what := "join"
	if entry.Invite == "" {
		what = "host"
	}
	switch {
	case err == nil:
		c.findings.Counts[what+": succeeded"]++
	case err.Error() == context.Canceled.Error():
		c.findings.Counts[what+": cancelled at the end of a round"]++
		return
	case excuse != "":
		c.findings.Counts[fmt.Sprintf("%s: failed when %s: %s", what, excuse, err)]++
	default:
		c.findings.Counts[fmt.Sprintf("%s: failed with no excuse: %s", what, err)]++
	}
	// Hosting does not count as a success, or it would hide that nobody can join.
	if excuse == "" && (err != nil || entry.Invite != "") {
		c.owed[entry.Seat.Name] = append(c.owed[entry.Seat.Name], err == nil)
	}
}
