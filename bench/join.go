//go:build unix

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/gossip"
	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/roomtest"
)

// plainJoin is the baseline of the rows that stock pion has no part in.
const plainJoin side = "our direct join"

// route is the network that a join crosses.
type route struct {
	name      string
	nat       roomtest.NAT
	relayOnly bool
	path      client.Path
}

var (
	direct = route{name: "direct", path: client.Direct}
	// Both sides are given a STUN server.
	behindNAT = route{name: "both behind NAT", nat: roomtest.PortRestricted, path: client.Direct}
	// On the TURN routes, each player fetches a token of its own.
	throughTURN = route{name: "TURN, both behind symmetric NAT", nat: roomtest.Symmetric, path: client.Relay}
	relayOnly   = route{name: "TURN, relay only", relayOnly: true, path: client.Relay}
)

func joinScenarios() []scenario {
	usual, open := roomtest.Config{RTT: rtt}, client.RoomConfig{Open: true}
	join := func(name string, target float64, over route, world roomtest.Config, room client.RoomConfig) scenario {
		r := row{name: "join/" + name, unit: milliseconds, target: target}
		return scenario{rows: []row{r}, baseline: stock, reps: 9, waits: true, run: func(t *trial) {
			v := over.venue(t, world)
			v.room = room
			t.addTime(r, timeJoin(v, v.newPlayer(), v.newPlayer(), hostsLead(t, world.RTT), over.path))
		}}
	}
	lossy := join("5% loss, p95", 4, direct, roomtest.Config{RTT: rtt, Loss: 0.05}, client.RoomConfig{})
	lossy.rows[0].quantile, lossy.reps = 0.95, 120
	all := []scenario{
		join(direct.name, 2, direct, usual, client.RoomConfig{}),
		join(behindNAT.name, 3.5, behindNAT, usual, client.RoomConfig{}),
		join(throughTURN.name, 4, throughTURN, usual, client.RoomConfig{}),
		join(relayOnly.name, 4, relayOnly, usual, client.RoomConfig{}),
		lossy,
		join("open room, "+direct.name, 1.6, direct, usual, open),
		join("open room, "+behindNAT.name, 2.5, behindNAT, usual, open),
		gossipJoin(), silentServerJoin(), localJoin(),
	}
	for _, delay := range []int{5, 200, 600} {
		for _, over := range []route{direct, behindNAT, throughTURN} {
			name := fmt.Sprintf("%d ms RTT, %s", delay, over.name)
			all = append(all, join(name, 1, over, roomtest.Config{RTT: time.Duration(delay) * time.Millisecond}, client.RoomConfig{}))
		}
	}
	return all
}

func (r route) venue(t *trial, world roomtest.Config) *venue {
	world.TURN = r != direct
	v := inWorld(t, world)
	v.nat, v.ice.RelayOnly, v.needsToken = r.nat, r.relayOnly, r.path == client.Relay
	if r == behindNAT {
		v.ice.Servers = []ice.Server{{URL: fmt.Sprintf("stun:%s:3478", v.world.Servers[0].Addr())}}
	}
	return v
}

// hostsLead is how long a host has been waiting when its joiner starts.
func hostsLead(t *trial, delay time.Duration) time.Duration {
	return size(t, time.Second+4*delay, 0)
}

// timeJoin runs from before the joiner's library starts until its first message
// has come back. That includes making keys and the TCP handshake, but not TLS.
func timeJoin(v *venue, host, joiner *player, lead time.Duration, want client.Path) time.Duration {
	v.enter(host).onMessage(func(event client.Event) { host.send(event.Peer, event.Data) })
	time.Sleep(lead)
	echoes := make(chan []byte, 1)
	began := time.Now()
	v.enter(joiner).onMessage(func(event client.Event) { echoes <- event.Data })
	joiner.send(host.id(), []byte(greeting))
	echo, took := <-echoes, time.Since(began)
	if path := joiner.path(host.id()); string(echo) != greeting || path != want {
		fail("%q came back on path %q, want %q on %q", echo, path, greeting, want)
	}
	return took
}

// gossipJoin has no server. Each player's node is connected to one bootstrap node.
func gossipJoin() scenario {
	r := row{name: "join/gossip only, node already connected", unit: milliseconds, allowance: float64(2 * rtt.Milliseconds())}
	return scenario{rows: []row{r}, baseline: plainJoin, reps: 9, waits: true, run: func(t *trial) {
		v := inWorld(t, roomtest.Config{RTT: rtt})
		host, joiner := v.newPlayer(), v.newPlayer()
		if t.side == ours {
			v.servers = nil
			hub := must(gossip.New(gossip.Config{Carry: true, Network: v.newPlayer().network()}))
			for _, p := range []*player{host, joiner} {
				p.gossip = must(gossip.New(gossip.Config{Bootstrap: hub.Addrs(), Network: p.network()}))
				must(p.gossip.Rooms(context.Background())) // It waits for the connection.
			}
		}
		t.addTime(r, timeJoin(v, host, joiner, hostsLead(t, rtt), client.Direct))
	}}
}

// silentServerJoin gives both players three servers, of which the first drops every packet.
func silentServerJoin() scenario {
	r := row{name: "join/first of three servers silent", unit: milliseconds, allowance: 300}
	return scenario{rows: []row{r}, baseline: plainJoin, reps: 9, waits: true, run: func(t *trial) {
		v := inWorld(t, roomtest.Config{RTT: rtt, Servers: 3})
		v.world.Servers[0].SetOffline(t.side == ours)
		t.addTime(r, timeJoin(v, v.newPlayer(), v.newPlayer(), hostsLead(t, rtt), client.Direct))
	}}
}

// localJoin takes the median of 15 joins on loopback, each to a new host. The
// rivals use no signaling server, which spares them some of the work.
func localJoin() scenario {
	r := row{name: "join/loopback", unit: milliseconds, target: 1, rivals: true}
	return scenario{rows: []row{r}, baseline: stock, reps: 3, run: func(t *trial) {
		joins := size(t, 15, 1)
		if t.side == datachannel {
			t.add(r, t.askNode("join", joins))
			return
		}
		empty := onLoopback(t)
		t.addTime(r, medianTime(joins, func() time.Duration {
			v := *empty
			return timeJoin(&v, v.newPlayer(), v.newPlayer(), 20*time.Millisecond, client.Direct)
		}))
	}}
}

func medianTime(count int, measure func() time.Duration) time.Duration {
	times := make([]float64, count)
	for i := range times {
		times[i] = float64(measure())
	}
	return time.Duration(quantile(times, 0.5))
}
