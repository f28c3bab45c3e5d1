package client_test

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

var (
	seeds     = flag.Uint64("seeds", 36, "how many rooms TestSimulation runs")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of TestSimulation's first room")
)

// TestSimulation runs rooms through random joins, leaves, crashes, partitions,
// address changes and server restarts. Every player checks the promise on each
// event, and at the end all must agree on one host and one roster.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			chance := rand.New(rand.NewPCG(seed, 0))
			network := roomtest.Config{
				Seed: seed, RTT: time.Duration(5+chance.IntN(200)) * time.Millisecond,
				Jitter: time.Duration(chance.IntN(20)) * time.Millisecond, Loss: float64(chance.IntN(3)) / 100, Servers: 1 + chance.IntN(2),
				TURN: seed%3 == 0,
			}
			inWorld(t, network, func(t *testing.T, world *roomtest.World) {
				s := &simulation{t: t, world: world, chance: chance, natted: network.TURN, start: time.Now(), sent: map[[2]client.PeerID]uint32{}}
				defer s.finish()
				room := client.RoomConfig{Open: chance.IntN(2) == 0, Star: chance.IntN(3) == 0}
				s.note("%+v open=%t star=%t", network, room.Open, room.Star)
				s.run(room)
			})
		})
	}
}

type simulation struct {
	t       *testing.T
	world   *roomtest.World
	chance  *rand.Rand
	start   time.Time
	star    bool
	natted  bool // players get random kinds of NAT
	players []*simulated
	repairs []func()
	playing sync.WaitGroup

	mu    sync.Mutex
	story strings.Builder
	sent  map[[2]client.PeerID]uint32 // by a player that is leaving
}

func (s *simulation) recordFarewell(from client.PeerID, stays map[client.PeerID]*stay) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for to, stay := range stays {
		s.sent[[2]client.PeerID{from, to}] = stay.sent
	}
}

func (s *simulation) allArrived(from, to client.PeerID, received uint32) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	sent, leaving := s.sent[[2]client.PeerID{from, to}]
	return !leaving || sent == received
}

// simulated is one stay of one player.
type simulated struct {
	*roomtest.Player
	name string
	// stop ends its play, and has it leave cleanly.
	stop context.CancelFunc
	gone bool // the simulation has made it leave or crash

	mu        sync.Mutex
	room      *client.Room // nil until joined, and once closed
	closed    error
	hadRoster bool
	heard     map[client.PeerID]time.Time
}

func (s *simulation) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(&s.story, "%7.3f %s\n", time.Since(s.start).Seconds(), fmt.Sprintf(format, args...))
}

// Write takes the players' logs.
func (s *simulation) Write(line []byte) (int, error) {
	if _, rest, _ := strings.Cut(string(line), "msg="); !strings.Contains(rest, "pion") {
		s.note("    %s", strings.TrimSpace(rest))
	}
	return len(line), nil
}

func (s *simulation) run(config client.RoomConfig) {
	s.star = config.Star
	s.add(nil, func(ctx context.Context, p *simulated) (*client.Room, error) { return p.Host(ctx, config) })
	time.Sleep(2 * time.Second)
	for range 3 {
		s.join(nil)
	}
	time.Sleep(3 * time.Second)
	for range 8 {
		s.disturb()
		time.Sleep(time.Duration(s.chance.ExpFloat64() * float64(4*time.Second)))
	}
	s.note("everything is repaired")
	for _, repair := range s.repairs {
		repair()
	}
	time.Sleep(80 * time.Second)
	s.checkAgreement()
	if newcomer := s.join(nil); newcomer != nil {
		time.Sleep(21 * time.Second)
		if newcomer.current() == nil {
			s.t.Errorf("the last newcomer could not join: %v", newcomer.closed)
		}
		s.checkAgreement()
	}
}

func (s *simulation) finish() {
	for _, p := range s.players {
		p.stop()
	}
	s.playing.Wait()
	if s.t.Failed() {
		s.t.Log("\n" + s.story.String())
	}
}

func (p *simulated) current() *client.Room {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.room
}

func (s *simulation) present() []*simulated {
	return slices.DeleteFunc(slices.Clone(s.players), func(p *simulated) bool { return p.gone || p.current() == nil })
}

func pick[T any](s *simulation, from []T) T { return from[s.chance.IntN(len(from))] }

func (s *simulation) disturb() {
	present := s.present()
	if len(present) < 3 {
		s.join(nil)
		return
	}
	victim := pick(s, present)
	if s.chance.IntN(3) == 0 {
		victim = present[0] // Most likely the host.
	}
	switch s.chance.IntN(9) {
	case 0, 1:
		s.join(nil)
	case 2:
		s.note("%s leaves", victim.name)
		victim.gone = true
		victim.stop()
	case 3:
		s.note("%s crashes", victim.name)
		victim.gone = true
		victim.SetOffline(true)
		victim.stop()
		if s.chance.IntN(2) == 0 {
			time.Sleep(time.Duration(s.chance.IntN(5000)) * time.Millisecond)
			s.join(victim)
		}
	case 4:
		s.note("%s changes its address", victim.name)
		victim.ChangeAddress()
	case 5:
		server := pick(s, s.world.Servers)
		server.Stop()
		s.forAWhile(server.URL+" is down", server.Start)
	case 6:
		if other := pick(s, present); other != victim {
			s.forAWhile(victim.name+" is cut from "+other.name, s.world.Partition(victim.Machine, other.Machine))
		}
	default:
		var left, right []*roomtest.Player
		var names []string
		for _, p := range present {
			if p == victim || s.chance.IntN(3) == 0 {
				left, names = append(left, p.Player), append(names, p.name)
			} else {
				right = append(right, p.Player)
			}
		}
		s.forAWhile(fmt.Sprint(names, " are cut from the rest"), split(s.world, left, right))
	}
}

// forAWhile schedules the repair of a fault, on either side of the grace period.
func (s *simulation) forAWhile(fault string, repair func()) {
	s.note("%s", fault)
	once := sync.OnceFunc(func() {
		s.note("no longer: %s", fault)
		repair()
	})
	timer := time.AfterFunc(time.Duration(s.chance.IntN(30_000))*time.Millisecond, once)
	s.repairs = append(s.repairs, func() { timer.Stop(); once() })
}

// join starts a newcomer, or a crashed player again, on some member's invite.
func (s *simulation) join(again *simulated) *simulated {
	present := s.present()
	if len(present) == 0 {
		return nil
	}
	room := pick(s, present).current()
	if room == nil {
		return nil
	}
	invite := room.Invite()
	return s.add(again, func(ctx context.Context, p *simulated) (*client.Room, error) { return p.Join(ctx, invite) })
}

func (s *simulation) add(again *simulated, enter func(context.Context, *simulated) (*client.Room, error)) *simulated {
	logger := slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{Level: slog.LevelDebug}))
	config := client.Config{Logger: logger.With("player", len(s.players))}
	if again != nil {
		config.Key = again.Key
		s.mu.Lock()
		maps.DeleteFunc(s.sent, func(pair [2]client.PeerID, _ uint32) bool { return pair[0] == again.ID() })
		s.mu.Unlock()
	}
	ctx, stop := context.WithCancel(context.Background())
	var machine roomtest.MachineConfig
	if s.natted {
		machine.NAT = pick(s, []roomtest.NAT{roomtest.Open, roomtest.PortRestricted, roomtest.PortRestricted, roomtest.Symmetric})
	}
	p := &simulated{Player: s.world.Player(roomtest.PlayerConfig{MachineConfig: machine, Client: config}), stop: stop, heard: map[client.PeerID]time.Time{}}
	p.name = fmt.Sprint(len(s.players), ":", p.ID().Short())
	s.players = append(s.players, p)
	s.note("%s starts", p.name)
	s.playing.Go(func() {
		entering, cancel := context.WithTimeout(ctx, 20*time.Second)
		room, err := enter(entering, p)
		cancel()
		p.mu.Lock()
		p.room, p.closed = room, err
		p.mu.Unlock()
		if err != nil {
			s.note("%s did not get in: %v", p.name, err)
			return
		}
		s.play(ctx, p, room)
	})
	return p
}

// stay numbers the messages to and from one peer, from its PeerJoined on.
type stay struct {
	sent, received uint32
	interrupted    bool
}

func (s *simulation) play(ctx context.Context, p *simulated, room *client.Room) {
	stays := map[client.PeerID]*stay{}
	send := func() {
		for peer, stay := range stays {
			if room.Send(peer, client.Reliable, binary.BigEndian.AppendUint32(nil, stay.sent)) == nil {
				stay.sent++
			}
		}
	}
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
		case <-ctx.Done():
		}
		time.Sleep(time.Duration(1 + rand.IntN(999))) // An instant of its own, so that no link changes between Poll and Send.
		for event := range room.Poll() {
			s.check(p, stays, event)
		}
		if p.current() == nil {
			return
		}
		if ctx.Err() != nil {
			send()
			s.recordFarewell(p.ID(), stays)
			leaving, cancel := context.WithTimeout(context.Background(), 5*time.Second)
			_ = room.Leave(leaving)
			cancel()
			for event := range room.Poll() {
				s.check(p, stays, event)
			}
			return
		}
		send()
	}
}

// check holds one event against the promise.
func (s *simulation) check(p *simulated, stays map[client.PeerID]*stay, event client.Event) {
	current, wrong := stays[event.Peer], false
	if event.Kind != client.Message {
		s.note("  %s at %.3f: %s %s %s %v", p.name, event.At.Sub(s.start).Seconds(), event.Kind, event.Peer.Short(), event.Cause, event.Err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hadRoster = p.hadRoster || p.room != nil && p.room.HasRoster()
	switch event.Kind {
	case client.PeerJoined:
		wrong, stays[event.Peer] = current != nil, &stay{}
	case client.Message:
		number := binary.BigEndian.Uint32(event.Data)
		if wrong = current == nil || number != current.received; !wrong {
			current.received, p.heard[event.Peer] = current.received+1, event.At
		}
	case client.PeerInterrupted, client.PeerResumed:
		if wrong = current == nil || current.interrupted == (event.Kind == client.PeerInterrupted); !wrong {
			current.interrupted = !current.interrupted
		}
	case client.PeerLeft:
		wrong = current == nil || event.Cause == "" || event.Cause == client.Misbehaved ||
			event.Cause == client.Left && !s.allArrived(event.Peer, p.ID(), current.received)
		delete(stays, event.Peer)
	case client.RoomClosed:
		wrong, p.room, p.closed = len(stays) > 0, nil, event.Err
	}
	if wrong {
		s.t.Errorf("%s: %+v breaks the promise after %+v", p.name, event, current)
	}
}

func (s *simulation) checkAgreement() {
	present := s.present()
	for _, p := range s.players {
		// A joiner whose host dies before the first roster knows nobody to turn to.
		if p.mu.Lock(); !p.gone && p.room == nil && p.hadRoster {
			s.t.Errorf("%s lost the room: %v", p.name, p.closed)
		}
		p.mu.Unlock()
	}
	if len(present) == 0 {
		return
	}
	first := present[0].current()
	for _, p := range present {
		room := p.current()
		if room.Host() != first.Host() || len(room.Members()) != len(present) || fmt.Sprint(room.Members()) != fmt.Sprint(first.Members()) {
			s.t.Fatalf("%s has host %s and %d members, %s has host %s and %d, and %d are present",
				p.name, room.Host().Short(), len(room.Members()), present[0].name, first.Host().Short(), len(first.Members()), len(present))
		}
		for _, other := range present {
			p.mu.Lock()
			silence := time.Since(p.heard[other.ID()])
			p.mu.Unlock()
			linked := p != other && (!s.star || p.ID() == room.Host() || other.ID() == room.Host())
			if linked && silence > 10*time.Second {
				s.t.Fatalf("%s hears nothing from %s", p.name, other.name)
			}
		}
	}
}
