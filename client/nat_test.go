package client_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/stockpeer"
	"github.com/roomlink/roomlink/roomtest"
)

var (
	withTURN  = roomtest.Config{TURN: true}
	relayOnly = client.ICEConfig{RelayOnly: true}
)

var natNames = map[roomtest.NAT]string{
	roomtest.Open: "open", roomtest.FullCone: "full-cone", roomtest.PortRestricted: "port-restricted",
	roomtest.Symmetric: "symmetric", roomtest.UDPBlocked: "udp-blocked",
}

func behind(world *roomtest.World, nat roomtest.NAT, config client.ICEConfig) *roomtest.Player {
	return world.Player(roomtest.PlayerConfig{MachineConfig: roomtest.MachineConfig{NAT: nat}, Client: client.Config{ICE: config}})
}

// bestPath is the best that two kinds of NAT allow.
func bestPath(a, b roomtest.NAT) client.Path {
	a, b = min(a, b), max(a, b)
	if b == roomtest.UDPBlocked || b == roomtest.Symmetric && a >= roomtest.PortRestricted {
		return client.Relay
	}
	return client.Direct
}

func wantPath(t *testing.T, a, b *roomtest.Player, want client.Path) {
	t.Helper()
	for _, pair := range [][2]*roomtest.Player{{a, b}, {b, a}} {
		peer, linked := pair[0].Room.Peer(pair[1].ID())
		equal(t, "linked", linked, true)
		equal(t, "path", peer.Path, want)
	}
}

func TestEveryPairOfNATs(t *testing.T) {
	for hostNAT, hostName := range natNames {
		for joinerNAT, joinerName := range natNames {
			t.Run(fmt.Sprint(hostName, "+", joinerName), func(t *testing.T) {
				inBothKinds(t, withTURN, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
					host, joiner := behind(world, hostNAT, client.ICEConfig{}), behind(world, joinerNAT, client.ICEConfig{})
					invite := host.MustHost(config).Invite()
					within(t, 20*rtt, func() { joinToEcho(t, host, joiner, invite) })
					want := bestPath(hostNAT, joinerNAT)
					wantPath(t, host, joiner, want)

					equal(t, "events while idle", len(drain(host.Room, 30*time.Second)), 0)
					talk(t, host, joiner)
					wantPath(t, host, joiner, want)
					needed := 0
					if hostNAT == roomtest.UDPBlocked && joinerNAT == roomtest.UDPBlocked {
						needed = 2
					} else if want == client.Relay {
						needed = 1
					}
					equal(t, "allocations", world.Servers[0].Allocations(), needed)
				})
			})
		}
	}
}

func hostOf(machine *roomtest.Machine) *simnet.Host { return machine.Network().Stack.(*simnet.Host) }

// pairBehind links two players that are behind the same kind of NAT.
func pairBehind(world *roomtest.World, nat roomtest.NAT, room client.RoomConfig) (a, b *roomtest.Player) {
	a, b = behind(world, nat, client.ICEConfig{}), behind(world, nat, client.ICEConfig{})
	world.Gather(room, a, b)
	return a, b
}

// At 50 ms, stock pion takes 24.5 round trips behind NAT and 61 through TURN.
// Each side fetches its own token, and the host holds no allocation beforehand.
func TestJoinRoundTripsThroughNAT(t *testing.T) {
	for name, c := range map[string]struct {
		nat          roomtest.NAT
		ice          client.ICEConfig
		sealed, open float64
	}{
		"NAT":        {roomtest.PortRestricted, client.ICEConfig{}, 6, 8.5},
		"relay-only": {roomtest.Open, relayOnly, 11, 11},
		"symmetric":  {roomtest.Symmetric, client.ICEConfig{}, 11, 12},
	} {
		for _, delay := range []time.Duration{rtt, 200 * time.Millisecond, 600 * time.Millisecond} {
			t.Run(fmt.Sprint(name, "/", delay), func(t *testing.T) {
				inBothKinds(t, roomtest.Config{TURN: true, RTT: delay}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
					host, joiner := behind(world, c.nat, c.ice), behind(world, c.nat, c.ice)
					invite, most := host.MustHost(config).Invite(), c.sealed
					if config.Open {
						most = c.open
					}
					time.Sleep(time.Minute)
					equal(t, "allocations of an empty room", world.Servers[0].Allocations(), 0)
					if took := joinToEcho(t, host, joiner, invite) * float64(rtt) / float64(delay); took > most {
						t.Errorf("took %v round trips, want at most %v", took, most)
					}
					equal(t, "events", fmt.Sprint(play(t, host, joiner, 2*time.Second, func() {})), "[]")
				})
			})
		}
	}
}

func TestJoinThroughNATUnderLoss(t *testing.T) {
	for seed := range uint64(8) {
		for _, nat := range []roomtest.NAT{roomtest.PortRestricted, roomtest.Symmetric} {
			inWorld(t, roomtest.Config{TURN: true, Seed: seed, Loss: 0.05, Jitter: 10 * time.Millisecond}, func(t *testing.T, world *roomtest.World) {
				var a, b *roomtest.Player
				within(t, 3*time.Second, func() { a, b = pairBehind(world, nat, client.RoomConfig{}) })
				play(t, a, b, 2*time.Second, func() {})
				wantPath(t, a, b, bestPath(nat, nat))
			})
		}
	}
}

func TestUselessICEServersSlowNoJoin(t *testing.T) {
	inWorld(t, withTURN, func(t *testing.T, world *roomtest.World) {
		world.Machine(roomtest.MachineConfig{Name: "silent.test"}).SetOffline(true)
		useless := client.ICEConfig{Servers: []ice.Server{
			{URL: "stun:silent.test"}, {URL: "stun:nowhere.test"}, {URL: "stun:silent.test:1"}, {URL: "stun:silent.test:2"},
			{URL: "turn:silent.test?transport=tcp", Username: "a", Credential: "b"},
		}}
		var took []float64
		for _, config := range []client.ICEConfig{{}, useless} {
			host, joiner := behind(world, roomtest.PortRestricted, config), behind(world, roomtest.PortRestricted, config)
			invite := host.MustHost(client.RoomConfig{}).Invite()
			time.Sleep(time.Second)
			took = append(took, joinToEcho(t, host, joiner, invite))
			wantPath(t, host, joiner, client.Direct)
		}
		equal(t, "round trips", took[1], took[0])
	})
}

func TestRelayGivesWayToADirectPath(t *testing.T) {
	inBothKinds(t, withTURN, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		a, b := behind(world, roomtest.PortRestricted, client.ICEConfig{}), behind(world, roomtest.PortRestricted, client.ICEConfig{})
		heal := world.Partition(a.Machine, b.Machine)
		world.Gather(config, a, b)
		time.Sleep(10 * time.Minute)
		wantPath(t, a, b, client.Relay)
		equal(t, "events", fmt.Sprint(play(t, a, b, 15*time.Second, heal)), "[]")
		wantPath(t, a, b, client.Direct)
		equal(t, "allocations", world.Servers[0].Allocations(), 0)

		play(t, a, b, 5*time.Second, func() { world.Partition(a.Machine, b.Machine) })
		wantPath(t, a, b, client.Relay)
	})
}

func TestRelayedLinksSurviveMishaps(t *testing.T) {
	for name, mishap := range map[string]func(*testing.T, *roomtest.World, *roomtest.Player, *roomtest.Player){
		"the host moves":   func(_ *testing.T, _ *roomtest.World, a, _ *roomtest.Player) { a.ChangeAddress() },
		"the joiner moves": func(_ *testing.T, _ *roomtest.World, _, b *roomtest.Player) { b.ChangeAddress() },
		"both move":        func(_ *testing.T, _ *roomtest.World, a, b *roomtest.Player) { a.ChangeAddress(); b.ChangeAddress() },
		"streams are cut":  func(_ *testing.T, w *roomtest.World, _, _ *roomtest.Player) { w.Servers[0].CutStreams(true) },
		"an outage": func(_ *testing.T, w *roomtest.World, a, _ *roomtest.Player) {
			time.AfterFunc(5*time.Second, w.Partition(a.Machine, w.Servers[0].Machine))
		},
		"the server restarts": func(_ *testing.T, w *roomtest.World, _, _ *roomtest.Player) {
			w.Servers[0].Stop()
			time.AfterFunc(time.Second, w.Servers[0].Start)
		},
		"ICE restarts": func(t *testing.T, _ *roomtest.World, a, b *roomtest.Player) { must(t, b.Room.RestartICE(a.ID())) },
	} {
		for _, nat := range []roomtest.NAT{roomtest.Symmetric, roomtest.UDPBlocked} {
			t.Run(name+"/"+natNames[nat], func(t *testing.T) {
				inWorld(t, withTURN, func(t *testing.T, world *roomtest.World) {
					a, b := pairBehind(world, nat, client.RoomConfig{})
					time.Sleep(6 * time.Minute) // The first tokens have expired.
					play(t, a, b, 3*time.Second, func() { mishap(t, world, a, b) })
					wantPath(t, a, b, client.Relay)
					must(t, a.Close())
					must(t, b.Close())
					time.Sleep(2 * time.Minute)
					equal(t, "allocations", world.Servers[0].Allocations(), 0)
					equal(t, "sockets", a.OpenSockets()+b.OpenSockets(), 0)
				})
			})
		}
	}
}

func TestMeshRelaysOnlyThePairsThatNeedIt(t *testing.T) {
	inWorld(t, withTURN, func(t *testing.T, world *roomtest.World) {
		nats := []roomtest.NAT{roomtest.PortRestricted, roomtest.Open, roomtest.UDPBlocked, roomtest.Symmetric, roomtest.FullCone, roomtest.PortRestricted}
		var players []*roomtest.Player
		for _, nat := range nats {
			players = append(players, behind(world, nat, client.ICEConfig{}))
		}
		world.Gather(client.RoomConfig{}, players...)
		time.Sleep(30 * time.Second)
		for i, a := range players {
			for j, b := range players[:i] {
				talk(t, a, b)
				wantPath(t, a, b, bestPath(nats[i], nats[j]))
			}
		}
		if held := world.Servers[0].Allocations(); held < 2 || held > 4 {
			t.Errorf("%d allocations, where only four players have a relayed link of their own", held)
		}
		must(t, players[2].Close())
		must(t, players[3].Close())
		time.Sleep(20 * time.Second)
		equal(t, "allocations once every link is direct", world.Servers[0].Allocations(), 0)
	})
}

func TestAFullyRelayedMeshTakesOneAllocationAPlayer(t *testing.T) {
	inWorld(t, withTURN, func(t *testing.T, world *roomtest.World) {
		players := make([]*roomtest.Player, 12)
		for i := range players {
			players[i] = behind(world, roomtest.Symmetric, relayOnly)
		}
		world.Gather(client.RoomConfig{}, players...)
		equal(t, "events in the life of a permission", len(drain(players[0].Room, 6*time.Minute)), 0)
		talk(t, players[1], players[11])
		equal(t, "allocations", world.Servers[0].Allocations(), len(players))
	})
}

func TestIPv6(t *testing.T) {
	only6, both := roomtest.MachineConfig{NoIPv4: true}, roomtest.MachineConfig{NAT: roomtest.Symmetric, IPv6: true}
	for name, c := range map[string]struct {
		a, b roomtest.MachineConfig
		ice  client.ICEConfig
		want client.Path
	}{
		"alone":                   {only6, only6, client.ICEConfig{}, client.Direct},
		"around symmetric NATs":   {both, both, client.ICEConfig{}, client.Direct},
		"to a peer with IPv4":     {only6, roomtest.MachineConfig{NAT: roomtest.Symmetric}, client.ICEConfig{}, client.Relay},
		"between relay-only ends": {only6, only6, relayOnly, client.Relay},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, withTURN, func(t *testing.T, world *roomtest.World) {
				a := world.Player(roomtest.PlayerConfig{MachineConfig: c.a, Client: client.Config{ICE: c.ice}})
				b := world.Player(roomtest.PlayerConfig{MachineConfig: c.b, Client: client.Config{ICE: c.ice}})
				within(t, time.Second, func() { world.Gather(client.RoomConfig{}, a, b) })
				talk(t, a, b)
				wantPath(t, a, b, c.want)
			})
		})
	}
}

// candidatesOf returns the addresses of player's that reached its peer, by signaling or in a packet.
func candidatesOf(t *testing.T, player, peer *roomtest.Player) (addrs []netip.AddrPort) {
	t.Helper()
	linked, _ := peer.Room.Peer(player.ID())
	for _, stats := range linked.Connection.GetStats() {
		if candidate, ok := stats.(webrtc.ICECandidateStats); ok && candidate.Type == webrtc.StatsTypeRemoteCandidate {
			addrs = append(addrs, netip.AddrPortFrom(netip.MustParseAddr(candidate.IP), uint16(candidate.Port)))
		}
	}
	if len(addrs) == 0 {
		t.Fatal("the peer knows no candidate")
	}
	return addrs
}

func TestRelayOnlyRevealsNoAddress(t *testing.T) {
	for _, hosts := range []bool{true, false} {
		inBothKinds(t, withTURN, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
			hidden := world.Player(roomtest.PlayerConfig{MachineConfig: roomtest.MachineConfig{IPv6: true}, Client: client.Config{ICE: relayOnly}})
			other := world.Player(roomtest.PlayerConfig{MachineConfig: roomtest.MachineConfig{IPv6: true}})
			if hosts {
				world.Gather(config, hidden, other)
			} else {
				world.Gather(config, other, hidden)
			}
			must(t, other.Room.RestartICE(hidden.ID()))
			play(t, hidden, other, time.Second, func() {})
			wantPath(t, hidden, other, client.Relay)
			for _, addr := range candidatesOf(t, hidden, other) {
				equal(t, "candidate", addr.Addr(), world.Servers[0].Addr())
			}
			linked, _ := other.Room.Peer(hidden.ID())
			if sdp := linked.Connection.RemoteDescription().SDP; strings.Contains(sdp, hidden.Addr().String()) || strings.Contains(sdp, "2001:db8") {
				t.Errorf("the description has an address:\n%s", sdp)
			}
		})
	}
}

func TestPortRangeAndPublicAddress(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		forwarded := world.Machine(roomtest.MachineConfig{}).Addr()
		a, b := behind(world, roomtest.Open, client.ICEConfig{PortMin: 7000, PortMax: 7000, PublicAddr: forwarded}), newPlayer(world)
		world.Gather(client.RoomConfig{}, a, b)
		offered := false
		for _, addr := range candidatesOf(t, a, b) {
			equal(t, "port", addr.Port(), 7000)
			offered = offered || addr.Addr() == forwarded
		}
		equal(t, "the public address is offered", offered, true)
		if _, err := a.Host(t.Context(), client.RoomConfig{}); err == nil || !strings.Contains(err.Error(), "7000-7000") {
			t.Errorf("a second room on the one port: %v", err)
		}
	})
}

func TestInterfaceFilter(t *testing.T) {
	inWorld(t, withTURN, func(t *testing.T, world *roomtest.World) {
		a, b := behind(world, roomtest.PortRestricted, client.ICEConfig{Interfaces: []string{"eth0"}}), newPlayer(world)
		world.Gather(client.RoomConfig{}, a, b)
		play(t, a, b, 3*time.Second, a.ChangeAddress)
		wantPath(t, a, b, client.Direct)

		_, err := behind(world, roomtest.Open, client.ICEConfig{Interfaces: []string{"lo"}}).Join(t.Context(), a.Room.Invite())
		wantError(t, err, client.ErrNoPath)
		_, err = behind(world, roomtest.Open, client.ICEConfig{Interfaces: []string{"wlan9"}}).Join(t.Context(), a.Room.Invite())
		if err == nil || !strings.Contains(err.Error(), "wlan9") {
			t.Errorf("an interface that does not exist: %v", err)
		}
	})
}

func TestPlainPeerBehindNAT(t *testing.T) {
	for _, c := range []struct{ ours, theirs roomtest.NAT }{
		{roomtest.PortRestricted, roomtest.PortRestricted}, {roomtest.Symmetric, roomtest.Symmetric},
		{roomtest.UDPBlocked, roomtest.PortRestricted}, {roomtest.PortRestricted, roomtest.UDPBlocked}, {roomtest.Open, roomtest.Symmetric},
	} {
		for _, weHost := range []bool{true, false} {
			t.Run(fmt.Sprint(natNames[c.ours], "+", natNames[c.theirs], "/hosting=", weHost), func(t *testing.T) {
				inWorld(t, withTURN, func(t *testing.T, world *roomtest.World) {
					ours, machine := behind(world, c.ours, client.ICEConfig{}), hostOf(world.Machine(roomtest.MachineConfig{NAT: c.theirs}))
					config := stockpeer.Config{
						Stack: machine, Net: machine.PionNet(), ServerURL: world.Servers[0].URL, Room: session.NewRoomID(),
						FetchToken: true, ICEServers: []webrtc.ICEServer{{URLs: []string{"stun:signal1.test"}}},
					}
					enter := stockpeer.Host
					if weHost {
						enter = stockpeer.Join
						ours.MustHost(client.RoomConfig{Open: true, ID: string(config.Room)})
					}
					theirs, err := enter(t.Context(), config)
					must(t, err)
					defer theirs.Close()
					if !weHost {
						ours.MustJoin(string(config.Room))
					}
					exchangePlain(t, ours, theirs)
					equal(t, "events while idle", len(drain(ours.Room, 12*time.Minute)), 0)
					equal(t, "path", ours.Room.Peers()[0].Path, bestPath(c.ours, c.theirs))
				})
			})
		}
	}
}
