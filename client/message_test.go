package client_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

func pattern(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func numbered(n, size int) []byte {
	return binary.BigEndian.AppendUint32(make([]byte, size-4, size), uint32(n))
}

func numberOf(data []byte) int { return int(binary.BigEndian.Uint32(data[len(data)-4:])) }

func TestMessageSizes(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		from, to := players[0], players[1]
		for channel, sizes := range map[client.Channel][]int{
			client.Reliable:   {0, 1, 65536, 65537, 262145, client.MaxReliableBytes},
			client.Unreliable: {0, 1, 1100, client.MaxUnreliableBytes},
		} {
			wantError(t, from.Room.Broadcast(channel, make([]byte, sizes[len(sizes)-1]+1)), client.ErrTooLarge)
			for _, size := range sizes {
				must(t, from.Room.SendWait(t.Context(), to.ID(), channel, pattern(size)))
				if got := to.Await(client.Message); !bytes.Equal(got.Data, pattern(size)) || got.Channel != channel {
					t.Fatalf("%s, %d bytes: got %d on %s", channel, size, len(got.Data), got.Channel)
				}
			}
		}
		wantError(t, from.Room.Send(to.ID(), "nowhere", nil), client.ErrUnknownChannel)
		wantError(t, from.Room.Send(from.ID(), client.Reliable, nil), client.ErrNoPeer)
	})
}

func TestBothSendOnPeerJoined(t *testing.T) {
	for seed := range uint64(8) {
		inBothKinds(t, roomtest.Config{Seed: seed, Jitter: 30 * time.Millisecond, Loss: 0.1}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
			host, guest := newPlayer(world), newPlayer(world)
			guest.MustJoin(host.MustHost(config).Invite())
			for _, player := range []*roomtest.Player{guest, host} {
				first, err := player.Room.Next(t.Context())
				must(t, err)
				equal(t, "first event", first.Kind, client.PeerJoined)
				must(t, player.Room.Send(first.Peer, client.Reliable, []byte("first")))
			}
			equal(t, "host's", string(host.Await(client.Message).Data), "first")
			equal(t, "guest's", string(guest.Await(client.Message).Data), "first")
		})
	}
}

func TestEverythingArrivesBeforePeerLeft(t *testing.T) {
	for leaver := range 3 {
		config := client.Config{Channels: []client.ChannelConfig{{Label: "bulk"}}}
		inWorld(t, roomtest.Config{Loss: 0.01, Seed: uint64(leaver)}, func(t *testing.T, world *roomtest.World) {
			players := []*roomtest.Player{playerWith(world, config), playerWith(world, config), playerWith(world, config)}
			world.Gather(client.RoomConfig{}, players...)
			room := players[leaver].Room
			must(t, room.Broadcast("bulk", pattern(1<<20)))
			must(t, room.Broadcast(client.Reliable, []byte("goodbye")))
			must(t, room.Leave(t.Context()))
			wantError(t, room.Broadcast(client.Reliable, nil), client.ErrClosed)
			for i, player := range players {
				if i == leaver {
					continue
				}
				// The small message has overtaken the large one, on its own channel.
				equal(t, "first", string(player.Await(client.Message).Data), "goodbye")
				equal(t, "whole", bytes.Equal(player.Await(client.Message).Data, pattern(1<<20)), true)
				equal(t, "cause", player.Await(client.PeerLeft).Cause, client.Left)
			}
			events := drain(room, time.Second)
			equal(t, "the leaver's own PeerLeft events", count(events, client.PeerLeft), 2)
			equal(t, "last", events[len(events)-1].Kind, client.RoomClosed)
			_, err := room.Next(t.Context())
			wantError(t, err, client.ErrClosed)
		})
	}
}

func TestAReaderThatStopsHarmsNoOther(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(3, client.RoomConfig{})
		sender, healthy, stopped := players[0], players[1], players[2]
		const size, total = 32 << 10, 200
		accepted := 0
		for n := range total {
			err := sender.Room.Broadcast(client.Reliable, numbered(n, size))
			if failed, ok := errors.AsType[*client.PeersError](err); ok {
				equal(t, "peers not served", len(failed.Failed), 1)
				wantError(t, failed.Failed[stopped.ID()], client.ErrQueueFull)
			} else {
				accepted++
			}
			equal(t, "number", numberOf(healthy.Await(client.Message).Data), n)
		}
		equal(t, "messages held for the stopped reader", accepted, 4<<20/size)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		wantError(t, sender.Room.SendWait(ctx, stopped.ID(), client.Reliable, nil), context.DeadlineExceeded)
		sent := make(chan error, 1)
		go func() {
			sent <- sender.Room.SendWait(t.Context(), stopped.ID(), client.Reliable, numbered(accepted, 4))
		}()
		for n := range accepted + 1 {
			equal(t, "number", numberOf(stopped.Await(client.Message).Data), n)
		}
		must(t, <-sent)
	})
}

func TestAThrottledPeerHarmsNoOther(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(3, client.RoomConfig{Star: true})
		host := players[0]
		heal := world.Partition(host.Machine, players[2].Machine)
		queued := 0
		for ; host.Room.Send(players[2].ID(), client.Reliable, numbered(queued, 50_000)) == nil; queued++ {
			continue
		}
		time.Sleep(5 * time.Second)
		if peer, _ := host.Room.Peer(players[2].ID()); peer.QueuedBytes < 4<<20-10_000 || peer.QueuedBytes > 5<<20 {
			t.Fatalf("%d bytes are queued", peer.QueuedBytes)
		}
		within(t, rtt, func() { talk(t, host, players[1]) })
		heal()
		for n := range queued {
			equal(t, "number", numberOf(players[2].Await(client.Message).Data), n)
		}
	})
}

func TestUnreadUnreliableMessagesDropTheOldest(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		const total = 3000
		for n := range total {
			must(t, players[0].Room.Broadcast(client.Unreliable, numbered(n, 1000)))
			time.Sleep(20 * time.Millisecond)
		}
		time.Sleep(time.Second)
		events := drain(players[1].Room, time.Second)
		peer, _ := players[1].Room.Peer(players[0].ID())
		equal(t, "kept", len(events), 1<<20/1064)
		equal(t, "dropped", int(peer.DroppedReceives), total-len(events))
		equal(t, "oldest", numberOf(events[0].Data), total-len(events))
		equal(t, "newest", numberOf(events[len(events)-1].Data), total-1)
		equal(t, "time between arrivals", events[1].At.Sub(events[0].At), 20*time.Millisecond)
	})
}

func TestLateUnreliableMessagesAreDroppedAndCounted(t *testing.T) {
	inWorld(t, roomtest.Config{Bandwidth: 400_000}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		start := time.Now()
		for n := range 500 { // Ten seconds' worth of this link.
			must(t, players[0].Room.Broadcast(client.Unreliable, numbered(n, 1000)))
		}
		time.Sleep(200 * time.Millisecond)
		must(t, players[0].Room.Broadcast(client.Unreliable, numbered(500, 1000)))
		events := drain(players[1].Room, time.Minute)
		last := events[len(events)-1]
		equal(t, "last message", numberOf(last.Data), 500)
		peer, _ := players[0].Room.Peer(players[1].ID())
		equal(t, "arrived and dropped", count(events, client.Message)+int(peer.DroppedSends), 501)
		if took := last.At.Sub(start); took > 500*time.Millisecond {
			t.Fatalf("the fresh message waited behind stale ones, until %v", took)
		}
	})
}

func TestDeclaredChannels(t *testing.T) {
	config := client.Config{Channels: []client.ChannelConfig{
		{Label: "ordered", Unreliable: true, Ordered: true},
		{Label: "retried", Unreliable: true, MaxRetransmits: 10},
		{Label: "timed", Unreliable: true, MaxLifetime: 30 * time.Second},
	}}
	inWorld(t, roomtest.Config{Loss: 0.05, Jitter: 30 * time.Millisecond}, func(t *testing.T, world *roomtest.World) {
		a, b := playerWith(world, config), playerWith(world, config)
		world.Gather(client.RoomConfig{}, a, b)
		for n := range 200 {
			for _, channel := range config.Channels {
				must(t, a.Room.Broadcast(channel.Label, numbered(n, 8)))
			}
			time.Sleep(20 * time.Millisecond)
		}
		arrived, last := map[client.Channel]int{}, -1
		for _, event := range drain(b.Room, time.Minute) {
			if arrived[event.Channel]++; event.Channel == "ordered" {
				equal(t, "in order", numberOf(event.Data) > last, true)
				last = numberOf(event.Data)
			}
		}
		if arrived["retried"] != 200 || arrived["timed"] != 200 || arrived["ordered"] == 200 || arrived["ordered"] < 100 {
			t.Fatalf("arrived: %v", arrived)
		}
	})
}

func TestPollYieldsWhatIsWaiting(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		send := func(n int) {
			must(t, players[0].Room.Broadcast(client.Reliable, numbered(n, 4)))
			time.Sleep(rtt)
		}
		send(0)
		send(1)
		for range players[1].Room.Poll() {
			break
		}
		var got []int
		for event := range players[1].Room.Poll() {
			got = append(got, numberOf(event.Data))
			send(2)
		}
		equal(t, "second poll", len(got) == 1 && got[0] == 1, true)
		equal(t, "then", numberOf(players[1].Await(client.Message).Data), 2)
	})
}

func TestCloseIsPromptAndLeavesNothing(t *testing.T) {
	inBothKinds(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		players := world.Room(3, config)
		for at := time.Duration(0); at < 8*rtt; at += rtt / 2 { // At every stage of a join.
			joiner := newPlayer(world)
			pending := joiner.StartJoin(t.Context(), players[0].Room.Invite())
			time.Sleep(at)
			within(t, 2*time.Second, func() { must(t, joiner.Close()) })
			equal(t, "open sockets", joiner.OpenSockets(), 0)
			<-pending.Done()
		}
		// With events unread, and a peer that will never confirm.
		must(t, players[2].Room.Broadcast(client.Reliable, []byte("unread")))
		time.Sleep(time.Minute)
		players[2].SetOffline(true)
		must(t, players[1].Room.Broadcast(client.Reliable, []byte("last")))
		within(t, 1100*time.Millisecond, func() {
			unsent, _ := errors.AsType[*client.PeersError](players[1].Room.Close())
			equal(t, "only the unplugged peer is named", len(unsent.Failed) == 1 && unsent.Failed[players[2].ID()] != nil, true)
		})
		equal(t, "open sockets", players[1].OpenSockets(), 0)
		equal(t, "still readable", string(players[1].Await(client.Message).Data), "unread")
	})
}

// pion reports a link's opening and its end on goroutines that race each other.
func TestEventsAreInOrderWhenALinkEndsAsItOpens(t *testing.T) {
	inWorld(t, roomtest.Config{RTT: time.Nanosecond}, func(t *testing.T, world *roomtest.World) {
		host, visitor := world.Room(1, client.RoomConfig{})[0], newPlayer(world)
		for range 30 {
			room := visitor.MustJoin(host.Room.Invite())
			must(t, room.Broadcast(client.Reliable, nil))
			must(t, room.Close())
			var kinds []client.EventKind
			for _, event := range drain(host.Room, time.Second) {
				kinds = append(kinds, event.Kind)
			}
			equal(t, "events", fmt.Sprint(kinds), "[peer-joined message peer-left]")
		}
	})
}

func TestBroadcastWaitHoldsUpOnlyThePeerThatIsBehind(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(3, client.RoomConfig{})
		sender, slow, quick := players[0], players[1], players[2]
		backlog := 0
		for sender.Room.Send(slow.ID(), client.Reliable, make([]byte, 1<<20)) == nil {
			backlog++
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := sender.Room.BroadcastWait(ctx, client.Reliable, []byte("first"))
		failure, _ := errors.AsType[*client.PeersError](err)
		wantError(t, err, context.DeadlineExceeded)
		equal(t, "peers that missed it", len(failure.Failed), 1)
		wantError(t, failure.Failed[slow.ID()], context.DeadlineExceeded)
		equal(t, "first message", string(quick.Await(client.Message).Data), "first")

		sent := make(chan error)
		go func() { sent <- sender.Room.BroadcastWait(t.Context(), client.Reliable, []byte("second")) }()
		equal(t, "second message", string(quick.Await(client.Message).Data), "second")
		for range backlog {
			slow.Await(client.Message)
		}
		must(t, <-sent)
		equal(t, "after the backlog", string(slow.Await(client.Message).Data), "second")
		equal(t, "repeats", count(drain(quick.Room, time.Second), client.Message), 0)
	})
}

func TestLeaveGivesUpOnASilentPeerAfterTheGracePeriod(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(3, client.RoomConfig{})
		leaver, crashed := players[1], players[2]
		crashed.SetOffline(true)
		must(t, leaver.Room.Broadcast(client.Reliable, []byte("last")))
		within(t, 17*time.Second, func() {
			failure, ok := errors.AsType[*client.PeersError](leaver.Room.Leave(t.Context()))
			if !ok || len(failure.Failed) != 1 || failure.Failed[crashed.ID()] == nil {
				t.Fatalf("got %v, want the crashed peer alone", failure)
			}
		})
	})
}

func TestASendThatLeavingCutsShortFails(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		room, peer := players[0].Room, players[1].ID()
		must(t, room.Broadcast(client.Reliable, make([]byte, 5<<20)))
		results := make(chan error)
		go func() { results <- room.SendWait(t.Context(), peer, client.Reliable, nil) }()
		go func() { results <- room.BroadcastWait(t.Context(), client.Reliable, nil) }()
		time.Sleep(time.Second)
		must(t, room.Leave(t.Context()))
		wantError(t, <-results, client.ErrClosed)
		wantError(t, <-results, client.ErrClosed)
	})
}
