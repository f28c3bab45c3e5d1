package bots

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/roomlink/roomlink/client"
)

// bot is one player in its room.
type bot struct {
	run   *run
	room  *client.Room
	peers map[client.PeerID]bool // true for bots
	// unlinked holds the members that the room has called unreachable, until they are linked.
	unlinked map[client.PeerID]bool
	// silent holds the interrupted peers that are no bots.
	silent map[client.PeerID]bool
	// greeted gets a token for each greeting, while there is space.
	greeted chan struct{}
	ticks   int
	// closed says that the room has ended under the bot.
	closed bool
}

func newBot(r *run, room *client.Room) *bot {
	return &bot{
		run: r, room: room, peers: map[client.PeerID]bool{}, unlinked: map[client.PeerID]bool{},
		silent: map[client.PeerID]bool{}, greeted: make(chan struct{}, client.MaxPlayers),
	}
}

// awaitMesh waits until the bot has greeted its room's other bots, so that the
// time of play is spent in full rooms. It runs beside play.
func (b *bot) awaitMesh(ctx context.Context, others int) {
	deadline := time.Now().Add(*b.run.Ramp).Add(b.run.Timeout) // Their sum may overflow.
	late := time.After(time.Until(deadline))
	for range others {
		select {
		case <-b.greeted:
		case <-late:
			b.run.ledger.fail("mesh: a bot was not linked with every other in time")
			return
		case <-b.run.ledger.failed: // The room may never fill.
			return
		case <-ctx.Done():
			return
		}
	}
}

// play ticks until ctx or the room ends.
func (b *bot) play(ctx context.Context) {
	interval := b.run.tick()
	// Real players do not tick in step.
	due := time.Now().Add(rand.N(interval))
	for {
		b.listen(ctx, due, func() bool { return false })
		if b.closed || ctx.Err() != nil {
			return
		}
		lag := time.Since(due)
		b.run.ledger.ticked(lag)
		for event := range b.room.Poll() { // A late bot would otherwise never read.
			b.handle(event)
		}
		b.ticks++
		for peer, isBot := range b.peers {
			b.send(peer, client.Unreliable)
			if isBot && b.ticks%reliableEvery == 0 {
				b.send(peer, client.Reliable)
			}
		}
		due = due.Add(lag.Truncate(interval) + interval)
	}
}

// listen handles events until a deadline, or until it has heard enough.
func (b *bot) listen(ctx context.Context, until time.Time, enough func() bool) {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	for !b.closed && !enough() {
		event, err := b.room.Next(ctx)
		if err != nil {
			return
		}
		b.handle(event)
	}
}

func (b *bot) handle(event client.Event) {
	ledger := b.run.ledger
	switch event.Kind {
	case client.Message:
		ledger.receive(b.room.Self(), event)
	case client.PeerJoined:
		b.peers[event.Peer] = ledger.meet(event.Peer)
		delete(b.unlinked, event.Peer)
		b.send(event.Peer, client.Reliable)
		select {
		case b.greeted <- struct{}{}:
		default:
		}
	case client.PeerLeft:
		if !b.peers[event.Peer] && (event.Cause == client.Lost || event.Cause == client.Misbehaved) {
			ledger.fail(fmt.Sprintf("link to another peer: %s", event.Cause))
		}
		delete(b.peers, event.Peer)
		delete(b.silent, event.Peer)
		// How a link ends once a bot is on its way out matters only if a message is lost.
		if ledger.isPlaying(event.Peer) && ledger.isPlaying(b.room.Self()) {
			ledger.fail(fmt.Sprintf("link between bots: %s", event.Cause))
		}
	case client.PeerInterrupted:
		if !b.peers[event.Peer] {
			b.silent[event.Peer] = true
		}
	case client.PeerResumed:
		delete(b.silent, event.Peer)
	case client.PeerUnreachable:
		if ledger.isPlaying(event.Peer) {
			b.unlinked[event.Peer] = true
		}
	case client.RoomClosed:
		b.closed = true
		ledger.fail(event.Err.Error())
	}
}

func (b *bot) send(to client.PeerID, channel client.Channel) {
	err := b.run.ledger.send(b.room.Self(), to, channel, func(data []byte) error { return b.room.Send(to, channel, data) })
	// The events tell of a peer or a room that has ended.
	if err != nil && !errors.Is(err, client.ErrQueueFull) && !errors.Is(err, client.ErrNoPeer) && !errors.Is(err, client.ErrClosed) {
		b.run.ledger.fail("send: " + err.Error())
	}
}

// leave first takes in what other bots have sent, so that whatever is missing
// afterwards is truly lost.
func (b *bot) leave() {
	self, ledger := b.room.Self(), b.run.ledger
	for _, member := range b.room.Members() {
		if b.unlinked[member.ID] {
			ledger.fail("link between bots: never formed")
		}
	}
	ledger.stopSendingTo(self)
	b.listen(context.Background(), time.Now().Add(b.run.Timeout), func() bool { return ledger.settled(self) && len(b.silent) == 0 })
	for range b.silent { // The run may be shorter than the grace period.
		ledger.fail("link to another peer: interrupted")
	}
	ctx, cancel := context.WithTimeout(context.Background(), b.run.Timeout)
	defer cancel()
	_ = b.room.Leave(ctx) // The ledger knows better who missed what.
	for event := range b.room.Poll() {
		if event.Kind == client.Message {
			b.handle(event)
		}
	}
	ledger.retire(self)
}
