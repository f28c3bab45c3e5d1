//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net/rpc"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/network"
)

const (
	// playerVariable makes this program a player process.
	playerVariable = "ROOMLINK_SOAK_PLAYER"
	tick           = 100 * time.Millisecond
	// grace is short, so that rooms give up on a killed player within a stay.
	grace = 5 * time.Second
	// partingBurst messages are queued just before Leave, which must deliver them.
	partingBurst = 4
)

// Player is a player process, as its parent calls it over net/rpc.
type Player struct {
	mu      sync.Mutex
	clients map[string]*client.Client
	stays   map[string]*stay
	journal *Journal
}

// Seat describes a client, which is made at its first use and then kept.
type Seat struct {
	// Name also decides the key, so a killed player comes back as itself.
	Name      string
	Servers   []string
	RelayOnly bool
}

// Entry orders a stay: a join, or without an invite a new room.
type Entry struct {
	Stay       string
	Seat       Seat
	Invite     string
	Open, Star bool
	// CancelAt, if set, ends an attempt that is still going on.
	CancelAt time.Time
}

// pipes joins standard streams into a connection.
type pipes struct {
	io.Reader
	io.WriteCloser
}

// servePlayer returns only if this process is not a player.
func servePlayer() {
	if os.Getenv(playerVariable) == "" {
		return
	}
	if err := rpc.Register(&Player{clients: map[string]*client.Client{}, stays: map[string]*stay{}, journal: newJournal()}); err != nil {
		panic(err)
	}
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
	os.Exit(0)
}

func (p *Player) lock() (unlock func()) {
	p.mu.Lock()
	return p.mu.Unlock
}

func (p *Player) client(seat Seat) (c *client.Client, err error) {
	defer p.lock()()
	if p.clients[seat.Name] == nil {
		p.clients[seat.Name], err = client.New(client.Config{
			Servers: seat.Servers, Key: identity.FromSeed(sha256.Sum256([]byte(seat.Name))), Grace: grace,
			ICE: client.ICEConfig{RelayOnly: seat.RelayOnly}, Network: network.Config{Loopback: true},
		})
	}
	return p.clients[seat.Name], err
}

// Enter hosts or joins, and plays there until Leave.
func (p *Player) Enter(entry Entry, invite *string) error {
	c, err := p.client(entry.Seat)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background()) // A deadline would replace the usual ones.
	defer cancel()
	if !entry.CancelAt.IsZero() {
		defer time.AfterFunc(time.Until(entry.CancelAt), cancel).Stop()
	}
	var room *client.Room
	if entry.Invite == "" {
		room, err = c.Host(ctx, client.RoomConfig{Open: entry.Open, Star: entry.Star})
	} else {
		room, err = c.Join(ctx, entry.Invite)
	}
	if err != nil {
		return errors.New(kindOf(err))
	}
	*invite = room.Invite()
	playing, stop := context.WithCancel(context.Background())
	s := &stay{player: p, room: room, stop: stop, greeted: make(chan struct{}), done: make(chan struct{})}
	s.witness = witness{self: room.Self(), links: map[client.PeerID]*link{}}
	defer p.lock()()
	p.stays[entry.Stay] = s
	go s.play(playing)
	return nil
}

// kindOf leaves out the addresses and ids that would make each error unique.
func kindOf(err error) string {
	for _, kind := range []error{
		context.Canceled, client.ErrNoPath, client.ErrHostLeft, client.ErrHostSilent,
		client.ErrRateLimited, client.ErrRoomNotFound, client.ErrServerUnreachable,
	} {
		if errors.Is(err, kind) {
			summary, _, _ := strings.Cut(kind.Error(), ":") // Advice follows.
			return summary
		}
	}
	return err.Error()
}

func (p *Player) stay(name string) *stay {
	defer p.lock()()
	return p.stays[name]
}

// AwaitGreeting returns once a reliable message has come.
func (p *Player) AwaitGreeting(name string, _ *struct{}) error {
	select {
	case <-p.stay(name).greeted:
		return nil
	case <-time.After(2 * grace):
		return errors.New("no reliable message came")
	}
}

// Leave ends a stay.
func (p *Player) Leave(name string, _ *struct{}) error {
	s := p.stay(name)
	s.stop()
	<-s.done
	defer p.lock()()
	delete(p.stays, name)
	return nil
}

// Journal hands over what has been seen, and forgets it.
func (p *Player) Journal(_ struct{}, j *Journal) error {
	defer p.lock()()
	*j, p.journal = *p.journal, newJournal()
	return nil
}

// Usage measures this process.
func (p *Player) Usage(_ struct{}, u *Usage) error {
	runtime.GC()
	runtime.GC() // A sync.Pool empties in two.
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	open, err := os.ReadDir("/proc/self/fd")
	*u = Usage{goroutines: runtime.NumGoroutine(), descriptors: len(open), heap: int(memory.HeapAlloc)}
	return err
}

// stay is one client's time in one room. Its goroutine ends with Player.Leave.
type stay struct {
	witness
	player          *Player
	room            *client.Room
	stop            context.CancelFunc
	greeted, done   chan struct{}
	greet           sync.Once
	leaving, closed bool
}

func (s *stay) play(ctx context.Context) {
	defer close(s.done)
	for ctx.Err() == nil && !s.closed {
		frame, cancel := context.WithTimeout(ctx, tick)
		for event := range s.room.Events(frame) {
			s.handle(event)
		}
		cancel()
		s.sendAll(client.Unreliable)
		s.sendAll(client.Reliable)
	}
	for range partingBurst {
		s.sendAll(client.Reliable)
	}
	s.leaving = true
	began := time.Now()
	if err := s.room.Leave(context.Background()); err != nil && !s.closed {
		s.note(func(j *Journal) { j.Counts["Leave was not confirmed by every peer"]++ })
	}
	if time.Since(began) > 3*grace {
		s.note(func(j *Journal) { j.Counts["Leave took far longer than the grace period"]++ })
	}
	for event := range s.room.Poll() {
		s.handle(event)
	}
	if !s.closed {
		s.note(func(j *Journal) { j.Faults["RoomClosed did not follow Leave"]++ })
	}
}

func (s *stay) note(write func(*Journal)) {
	defer s.player.lock()()
	write(s.player.journal)
}

func (s *stay) handle(event client.Event) {
	s.note(func(j *Journal) { s.see(event, j) })
	switch {
	case event.Kind == client.PeerJoined:
		s.send(&s.links[event.Peer].Sent, client.Reliable)
	case event.Kind == client.Message && event.Channel == client.Reliable:
		s.greet.Do(func() { close(s.greeted) })
	case event.Kind == client.RoomClosed:
		if s.closed = true; !s.leaving {
			s.note(func(j *Journal) { j.Counts["room closed by itself: "+kindOf(event.Err)]++ })
		}
	}
}

func (s *stay) sendAll(channel client.Channel) {
	// Send goes by the peer's id, so first learn of any link that has been replaced.
	for event := range s.room.Poll() {
		s.handle(event)
	}
	for _, l := range s.links {
		s.send(&l.Sent, channel)
	}
}

func (s *stay) send(out *stream, channel client.Channel) {
	switch err := s.room.Send(out.To, channel, out.message(channel, out.Count+1)); {
	case err == nil && channel == client.Reliable:
		out.Count++
	case err == nil, errors.Is(err, client.ErrNoPeer), errors.Is(err, client.ErrClosed): // An event tells of the end.
	default:
		s.note(func(j *Journal) { j.Faults["Send: "+err.Error()]++ })
	}
}
