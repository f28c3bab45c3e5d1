package bots

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/pause"
	"github.com/roomlink/roomlink/network"
)

// run is the state that a run's bots share.
type run struct {
	Config
	ledger *ledger
	stack  network.Stack // nil unless the network is impaired
	// playing ends when every bot is to leave.
	playing context.Context
	// arriving counts the seats whose bot is on its way in, or on its way out for another.
	arriving sync.WaitGroup
	abort    context.CancelCauseFunc
}

// table is one room of a run.
type table struct {
	seats  int
	opened chan struct{} // closed when invite is final
	invite string        // empty if hosting failed
}

// seat is a place for one bot at a time.
type seat struct {
	table *table
	hosts bool
	// replace asks the bot to make way. It is received only while one plays.
	replace chan struct{}
}

// Run plays until the time is up or ctx ends, and returns when every bot has
// left. Its error says that there could be no run; Summary.Err judges one.
func Run(ctx context.Context, config Config) (Summary, error) {
	config, err := config.settle()
	if err != nil {
		return Summary{}, err
	}
	r := &run{Config: config, ledger: newLedger()}
	if r.RTT > 0 || r.Loss > 0 {
		r.stack = newImpairedStack(network.System(), r.RTT, r.Loss)
	}
	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	playing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	r.playing, r.abort = playing, abort

	var occupants sync.WaitGroup
	seats := r.seats()
	for i, seat := range seats {
		if i > 0 && !pause.For(running, *r.Ramp/time.Duration(r.Players-1)) {
			break
		}
		r.arriving.Add(1)
		occupants.Go(func() { r.occupy(running, seat) })
	}
	r.arriving.Wait()
	if present := r.ledger.present(); present > 0 && running.Err() == nil {
		if r.OnPlay != nil {
			r.OnPlay(present, r.TickRate)
		}
		r.churn(running, seats)
		r.arriving.Wait() // A join would fail if its room emptied now.
	}
	stop()
	occupants.Wait()
	if ctx.Err() == nil && running.Err() != nil {
		return Summary{}, context.Cause(running)
	}
	return r.ledger.summarize(config), nil
}

func (r *run) seats() []seat {
	seats := make([]seat, r.Players)
	for i := range seats {
		seats[i].replace = make(chan struct{})
		if i >= r.rooms() {
			seats[i].table = seats[i%r.rooms()].table
			continue
		}
		seats[i].table = &table{seats: r.seatsIn(i), opened: make(chan struct{}), invite: r.Room}
		if seats[i].hosts = r.Room == ""; !seats[i].hosts {
			close(seats[i].table.opened)
		}
	}
	return seats
}

// churn replaces bots until the time is up.
func (r *run) churn(ctx context.Context, seats []seat) {
	ctx, cancel := context.WithTimeout(ctx, r.For)
	defer cancel()
	for r.Churn > 0 && pause.For(ctx, r.Churn) {
		r.replaceOne(seats)
	}
	<-ctx.Done()
}

func (r *run) replaceOne(seats []seat) {
	r.arriving.Add(1)
	for _, i := range rand.Perm(len(seats)) {
		if !seats[i].hosts {
			select {
			case seats[i].replace <- struct{}{}:
				return
			default:
			}
		}
	}
	r.arriving.Done()
}

// occupy keeps a bot in a seat, for as long as each makes way for another.
func (r *run) occupy(ctx context.Context, s seat) {
	// A given room may be a star, and under churn no room need ever be full.
	mesh := r.Room == ""
	for r.visit(ctx, s, mesh) {
		mesh = false
	}
}

// visit is the life of one bot, which with mesh has arrived only once it is linked
// with a whole room. It reports whether the bot was asked to make way.
func (r *run) visit(ctx context.Context, s seat, mesh bool) (replaced bool) {
	arrived := sync.OnceFunc(r.arriving.Done)
	defer arrived()
	player, release, err := r.NewClient(r.stack)
	if err != nil {
		r.abort(err)
		return false
	}
	defer release()
	r.ledger.enrol(player.ID())
	room := r.enter(ctx, player, s)
	if room == nil {
		r.ledger.retire(player.ID())
		return false
	}
	b := newBot(r, room)
	staying, leave := context.WithCancel(r.playing)
	var watching sync.WaitGroup
	watching.Go(func() {
		defer leave()
		if mesh {
			b.awaitMesh(ctx, s.table.seats-1)
		}
		arrived()
		select {
		case <-s.replace:
			replaced = true
		case <-staying.Done():
		}
	})
	b.play(staying)
	leave()
	watching.Wait()
	b.leave()
	return replaced
}

// enter hosts or joins the seat's room, or records why it could not.
func (r *run) enter(ctx context.Context, player *client.Client, s seat) *client.Room {
	if s.hosts {
		defer close(s.table.opened)
	} else {
		select {
		case <-s.table.opened:
		case <-ctx.Done():
			return nil
		}
		if s.table.invite == "" {
			r.ledger.fail("join: the room's host failed")
			return nil
		}
	}
	began := time.Now()
	entering, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	if s.hosts {
		room, err := player.Host(entering, client.RoomConfig{})
		if r.failed(ctx, "host", err) {
			return nil
		}
		s.table.invite = room.Invite()
		if r.OnHost != nil {
			r.OnHost(room)
		}
		return room
	}
	room, err := player.Join(entering, s.table.invite)
	if r.failed(ctx, "join", err) {
		return nil
	}
	host, _ := room.Peer(room.Host())
	join := Join{player.ID(), time.Since(began), host.Path}
	r.ledger.joined(join.Took)
	if r.OnJoin != nil {
		r.OnJoin(join)
	}
	return room
}

// failed records err, unless it is because the run was cut short.
func (r *run) failed(ctx context.Context, step string, err error) bool {
	if err != nil && ctx.Err() == nil {
		r.ledger.fail(step + ": " + err.Error())
	}
	return err != nil
}
