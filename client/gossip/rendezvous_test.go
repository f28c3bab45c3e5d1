package gossip

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/wire"
)

// slack covers QUIC's pacing of packets.
const slack = rtt / 5

func TestAJoinTakesTwoRoundTrips(t *testing.T) {
	simulate(t, func(w world) {
		hub, room := w.carrier(), wire.NewRoomID()
		host := hostRoom(w, w.player(hub), room)
		node := w.player(hub)
		var guest seat
		w.within(2*rtt+slack, "a join", func() {
			guest = join(w, node, room)
			guest.call(host)
		})
		// At once, within any backoff, and after the subscription has been dropped.
		for _, away := range []time.Duration{0, 5 * time.Second, linger + 2*tick} {
			check(w, guest.Close())
			w.pass(away)
			w.within(2*rtt+slack, fmt.Sprint("a return after ", away), func() {
				guest = join(w, node, room)
				guest.call(host)
			})
		}
	})
}

func TestTheBootstrapNodeForwardsAsSoonAsTwoSubscribe(t *testing.T) {
	simulate(t, func(w world) {
		hub, room := w.carrier(), wire.NewRoomID()
		a, b := w.player(hub), w.player(hub)
		w.within(3*rtt+slack, "subscribing and a call", func() { join(w, a, room).call(join(w, b, room)) })
	})
}

func TestMorePlayersThanAMeshHoldsShareOneAddress(t *testing.T) {
	simulate(t, func(w world) {
		hub, room, shared := w.carrier(), wire.NewRoomID(), w.machine(simnet.PortRestricted)
		var seats []seat
		for range 20 {
			seats = append(seats, join(w, start(w, Config{Bootstrap: hub.Addrs(), Network: shared}), room))
		}
		w.pass(3 * time.Second)
		for i, s := range seats[1:] {
			w.within(2*rtt+slack, "a call", func() { s.call(seats[i]) })
		}
	})
}

func TestANewNodeWaitsForNoRepeatOrHeartbeat(t *testing.T) {
	simulate(t, func(w world) {
		hub, room := w.carrier(), wire.NewRoomID()
		host := hostRoom(w, w.player(hub), room)
		w.pass(time.Second) // The announcement has gone by.
		w.within(6*rtt+slack, "a start and a call", func() { join(w, w.newcomer(hub), room).call(host) })
		w.within(5*rtt+slack, "a start and the announcement", func() {
			if got := receive(w, join(w, w.newcomer(hub), room).Announcements()); got.Host != host.node.key.ID() {
				w.Errorf("announcement = %+v", got)
			}
		})
		w.within(5*rtt+slack, "a start and the list", func() {
			if rooms := list(w, w.newcomer(hub)); len(rooms) != 1 || rooms[0].Room != room {
				w.Errorf("rooms = %+v", rooms)
			}
		})
		late := w.player(hub)
		w.within(rtt+slack, "a missed announcement", func() { receive(w, join(w, late, room).Announcements()) })
	})
}

func TestAStrangerAnnouncesTheSameRoom(t *testing.T) {
	simulate(t, func(w world) {
		hub, room := w.carrier(), wire.NewRoomID()
		stranger := hostRoom(w, w.player(hub), room)
		host := hostRoom(w, w.player(hub), room)
		guest := join(w, w.player(hub), room)
		hosts := []identity.PeerID{receive(w, guest.Announcements()).Host, receive(w, guest.Announcements()).Host}
		if !slices.Contains(hosts, host.node.key.ID()) || !slices.Contains(hosts, stranger.node.key.ID()) {
			w.Errorf("announced hosts = %v, want both", hosts)
		}
		check(w, stranger.Close())
		w.pass(2 * rtt)
		if rooms := list(w, guest.node); len(rooms) != 1 || rooms[0].Host != host.node.key.ID() {
			w.Errorf("rooms after the stranger's close = %+v", rooms)
		}
		guest.call(host)
	})
}

func TestAnnouncementsResumeAfterTheBootstrapNodeRestarts(t *testing.T) {
	for name, crash := range map[string]bool{"clean": false, "crash": true} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w world) {
				machine := w.machine(simnet.Open)
				config := Config{Key: identity.Generate(), Carry: true, Listen: []string{"/ip4/0.0.0.0/udp/4001/quic-v1"}, Network: machine}
				hub, room := start(w, config), wire.NewRoomID()
				host := hostRoom(w, w.player(hub), room)
				w.pass(time.Second)
				machine.Stack.(*simnet.Host).SetOffline(crash)
				check(w, hub.Close())
				w.pass(time.Second)
				if err := host.Err(); !crash && !errors.Is(err, ErrNoPeers) {
					w.Errorf("Err = %v while the bootstrap node is down", err)
				}
				machine.Stack.(*simnet.Host).SetOffline(false)
				hub = start(w, config)
				if crash {
					w.pass(wire.RepeatInterval) // QUIC's idle timeout is the first that the host hears of it.
				}
				guest := join(w, w.newcomer(hub), room)
				w.within(3*time.Second, "the announcement", func() { receive(w, guest.Announcements()) })
				guest.call(host)
				check(w, host.Err())
			})
		})
	}
}

func TestAPlayerCrashesAndReturnsWithTheSameKey(t *testing.T) {
	simulate(t, func(w world) {
		hub, room, key := w.carrier(), wire.NewRoomID(), identity.Generate()
		host := hostRoom(w, w.player(hub), room)
		machine := w.machine(simnet.Open)
		first := start(w, Config{Key: key, Bootstrap: hub.Addrs(), Network: machine})
		join(w, first, room).call(host)
		machine.Stack.(*simnet.Host).SetOffline(true)
		var guest seat
		w.within(6*rtt+slack, "a return", func() {
			guest = join(w, start(w, Config{Key: key, Bootstrap: hub.Addrs(), Network: w.machine(simnet.Open)}), room)
			guest.call(host)
		})
		w.pass(time.Minute)
		guest.call(host)
	})
}

func TestSubscriptionsSurviveTheLossOfOneStream(t *testing.T) {
	simulate(t, func(w world) {
		hub, room := w.carrier(), wire.NewRoomID()
		a, b := join(w, w.player(hub), room), join(w, w.player(hub), room)
		b.call(a) // The other way round, the signal would race b's subscription to the hub.
		hub.streams.mu.Lock()
		toB := hub.streams.outbound[b.node.host.ID()]
		hub.streams.mu.Unlock()
		check(w, toB.Reset())
		w.pass(3 * rtt)
		a.call(b)
	})
}

func TestSevenPlayersJoinInOneMinute(t *testing.T) {
	simulate(t, func(w world) {
		hub, room := w.carrier(), wire.NewRoomID()
		host := hostRoom(w, w.player(hub), room)
		want := []identity.PeerID{host.node.key.ID()}
		roster := receive(w, host.rosters)
		var guest seat
		for players := 2; players <= 8; players++ {
			guest = join(w, w.player(hub), room)
			check(w, guest.Attend(want[0]))
			want = append(want, guest.node.key.ID())
			roster = receive(w, host.rosters)
			guest.call(host)
			check(w, host.Announce(dialer.Announcement{Public: true, Players: players, MaxPlayers: 8}))
		}
		if !slices.Equal(roster, want) {
			w.Errorf("roster = %v, want %v", roster, want)
		}
		w.pass(20 * time.Second)
		if rooms := list(w, guest.node); len(rooms) != 1 || rooms[0].Players != 8 {
			w.Errorf("rooms = %+v, want the latest count", rooms)
		}
		check(w, guest.node.Close())
		if delivery, err := host.Receive(); err != nil || !slices.Equal(delivery.Roster, want[:7]) {
			w.Errorf("after a departure: %+v, %v", delivery, err)
		}
	})
}

func TestEverySignalThatFitsTheBudgetArrives(t *testing.T) {
	simulate(t, func(w world) {
		hub, room := w.carrier(), wire.NewRoomID()
		host, guest := hostRoom(w, w.player(hub), room), join(w, w.player(hub), room)
		w.pass(rtt)
		total := 0
		for range 15 {
			var err error
			sent := -1
			for ; err == nil; sent++ {
				err = host.offer(guest, "v=0")
			}
			if !errors.Is(err, ErrBudget) {
				w.Fatal(err)
			}
			for range sent {
				receive(w, guest.signals)
			}
			total += sent
			w.pass(10 * time.Second)
		}
		// That was longer than a lease, so the repeats got through as well.
		if rooms := list(w, guest.node); len(rooms) != 1 || total < 60 {
			w.Errorf("%d signals were sent, and the rooms are %+v", total, rooms)
		}
	})
}

func TestAnInvitesRoutesLastAsLongAsItsTopic(t *testing.T) {
	simulate(t, func(w world) {
		near, far, room := w.carrier(), w.carrier(), wire.NewRoomID()
		host, node := hostRoom(w, w.player(far), room), w.player(near)
		// The offer first leaves through near, which does not lead to the host.
		guest := join(w, node, room, host.node.Addrs()...)
		guest.call(host)
		check(w, guest.Close())
		w.pass(parting + 2*tick)
		if peers := node.host.Network().Peers(); len(peers) != 1 || peers[0] != near.host.ID() {
			w.Errorf("peers = %v, want only the player's own bootstrap node", peers)
		}
	})
}

func TestAHostIsItsOwnBootstrapNode(t *testing.T) {
	simulate(t, func(w world) {
		room := wire.NewRoomID()
		host := hostRoom(w, start(w, Config{Network: w.machine(simnet.Open)}), room)
		guest := join(w, start(w, Config{Network: w.machine(simnet.Symmetric)}), room, host.node.Addrs()...)
		receive(w, guest.Announcements())
		guest.call(host)
		if guest.node.Private() {
			w.Error("a node with a public peer is private")
		}
	})
}

func TestAClosedNodeLeavesNothingBehind(t *testing.T) {
	simulate(t, func(w world) {
		hub, room, machine := w.carrier(), wire.NewRoomID(), w.machine(simnet.Open)
		node := start(w, Config{Bootstrap: hub.Addrs(), Network: machine})
		host, watcher := hostRoom(w, node, room), w.player(hub)
		if rooms := list(w, watcher); len(rooms) != 1 {
			w.Fatalf("rooms = %+v", rooms)
		}
		w.within(rtt+slack, "Close", func() { check(w, node.Close()) })
		if open := machine.Stack.(*simnet.Host).OpenSockets(); open != 0 {
			w.Errorf("%d sockets are open", open)
		}
		w.pass(rtt)
		if rooms := slices.Concat(list(w, watcher), list(w, w.newcomer(hub))); len(rooms) != 0 {
			w.Errorf("rooms = %+v, want the goodbye to have arrived", rooms)
		}
		_, receiveErr := host.Receive()
		_, joinErr := node.Join(room.Scope(), nil)
		_, roomsErr := node.Rooms(w.Context())
		for i, err := range []error{receiveErr, joinErr, roomsErr, host.offer(host, "v=0"), host.Announce(dialer.Announcement{}), host.Err()} {
			if !errors.Is(err, net.ErrClosed) {
				w.Errorf("call %d: error = %v", i, err)
			}
		}
		if host.Reach(watcher.key.ID()) != session.Unreachable {
			w.Error("a closed topic reaches a peer")
		}
	})
}
