//go:build unix

package main

import (
	"math"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
	"github.com/roomlink/roomlink/server"
)

// rtt is the usual round trip of a virtual network.
const rtt = 50 * time.Millisecond

// venue is one room of one side, and the network that it is on.
type venue struct {
	side    side
	world   *roomtest.World // nil on loopback
	servers []string
	nat     roomtest.NAT
	room    client.RoomConfig
	ice     client.ICEConfig
	// needsToken has stock pion fetch a TURN token. roomlink always asks for one.
	needsToken  bool
	stockBuffer uint64
	// listeners are the go-libp2p players so far.
	listeners []peer.AddrInfo
	// invite is whatever the side's joiners need. It is empty until someone hosts.
	invite string
}

// onLoopback uses real sockets, and a server in this process.
func onLoopback(t *trial) *venue {
	return &venue{side: t.side, stockBuffer: shallowBuffer, servers: []string{startServer(server.Config{})}}
}

// startServer returns the URL of a server whose clients may all share an address.
func startServer(config server.Config) string {
	config.RateLimitPerMin = math.MaxInt32
	return "ws://" + httptest.NewServer(must(server.New(config))).Listener.Addr().String()
}

// inWorld uses a virtual network on the real clock, with a machine for each
// player. A repetition has the same seed on every side.
func inWorld(t *trial, config roomtest.Config) *venue {
	config.Seed = uint64(t.rep) //nolint:gosec // It counts from zero.
	v := &venue{side: t.side, stockBuffer: deepBuffer, world: roomtest.New(childTB{}, config)}
	for _, s := range v.world.Servers {
		v.servers = append(v.servers, s.URL)
	}
	return v
}

// childTB lets roomtest fail a child.
type childTB struct{}

func (childTB) Helper()                           {}
func (childTB) Fatalf(format string, args ...any) { fail(format, args...) }
func (childTB) Logf(string, ...any)               {}
func (childTB) Failed() bool                      { return false }
func (childTB) Cleanup(func())                    {}

// newPlayer returns a player that is not in the room yet.
func (v *venue) newPlayer() *player {
	p := &player{listening: make(chan struct{})}
	if v.world != nil {
		p.machine = v.world.Machine(roomtest.MachineConfig{NAT: v.nat})
	}
	return p
}

// enter starts p's library from nothing. The first player hosts, and the others
// return once they are linked to it.
func (v *venue) enter(p *player) *player {
	switch v.side {
	case stock:
		p.library = enterStock(v, p)
	case goLibp2p:
		p.library = enterLibp2p(v, p)
	default:
		p.library = enterRoomlink(v, p)
	}
	return p
}

const greeting = "hello"

// gather forms a mesh, whose joiners all start at once. It returns when a
// greeting has crossed every link in each direction. The first player hosts.
func (v *venue) gather(count int) []*player {
	players := make([]*player, count)
	var greeted sync.WaitGroup
	greeted.Add(count * (count - 1))
	seat := func(i int) {
		players[i] = v.enter(v.newPlayer())
		players[i].greet(greeted.Done)
	}
	seat(0)
	for i := 1; i < count; i++ {
		greeted.Go(func() { seat(i) })
	}
	greeted.Wait()
	return players
}

// admit adds one player to a mesh, and returns when a greeting has crossed each of
// its links in each direction.
func (v *venue) admit(members []*player) *player {
	var greeted sync.WaitGroup
	greeted.Add(2 * len(members))
	for _, p := range members {
		p.greet(greeted.Done)
	}
	newcomer := v.enter(v.newPlayer())
	newcomer.greet(greeted.Done)
	greeted.Wait()
	return newcomer
}
