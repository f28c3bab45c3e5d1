package client_test

import (
	"bytes"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/stockpeer"
	"github.com/roomlink/roomlink/roomtest"
)

func stockConfig(world *roomtest.World, room string) stockpeer.Config {
	host := world.Machine(roomtest.MachineConfig{}).Network().Stack.(*simnet.Host)
	return stockpeer.Config{Stack: host, Net: host.PionNet(), ServerURL: world.Servers[0].URL, Room: session.RoomID(room), Key: identity.Generate()}
}

func awaitStock(t *testing.T, peer *stockpeer.Peer, kind stockpeer.Kind) stockpeer.Event {
	t.Helper()
	for {
		event, err := peer.Next(t.Context())
		if must(t, err); event.Kind == kind {
			return event
		}
	}
}

// exchangePlain proves that messages cross a plain link whole, with no added bytes.
func exchangePlain(t *testing.T, ours *roomtest.Player, theirs *stockpeer.Peer) {
	t.Helper()
	equal(t, "peer", ours.Await(client.PeerJoined).Peer, theirs.ID())
	awaitStock(t, theirs, stockpeer.Joined)
	peer, _ := ours.Room.Peer(theirs.ID())
	equal(t, "plain", peer.Plain, true)
	wantError(t, ours.Room.Send(theirs.ID(), client.Reliable, make([]byte, 262145)), client.ErrTooLarge)
	for channel, sizes := range map[client.Channel][]int{client.Reliable: {0, 1, 65537, 262144}, client.Unreliable: {0, 100}} {
		for _, size := range sizes {
			must(t, ours.Room.Send(theirs.ID(), channel, pattern(size)))
			got := awaitStock(t, theirs, stockpeer.Message)
			equal(t, "they got it as it is", bytes.Equal(got.Data, pattern(size)) && got.Label == string(channel), true)
			must(t, theirs.Send(ours.ID(), got.Label, got.Data))
			back := ours.Await(client.Message)
			equal(t, "we got it as it is", bytes.Equal(back.Data, pattern(size)) && back.Channel == channel, true)
		}
	}
}

func TestPlainPeerJoinsAnOpenRoom(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{Open: true})
		host := players[0]
		stock, err := stockpeer.Join(t.Context(), stockConfig(world, host.Room.ID()))
		must(t, err)
		defer stock.Close()
		exchangePlain(t, host, stock)
		equal(t, "members", len(players[1].Room.Members()), 3)
		equal(t, "the member's links", len(players[1].Room.Peers()), 1)

		must(t, host.Room.RestartICE(stock.ID()))
		must(t, host.Room.Send(stock.ID(), client.Reliable, pattern(200_000)))
		equal(t, "after a restart", len(awaitStock(t, stock, stockpeer.Message).Data), 200_000)
		equal(t, "events while idle", len(drain(host.Room, time.Minute)), 0)

		must(t, host.Room.Send(stock.ID(), client.Reliable, pattern(200_000)))
		must(t, host.Room.Leave(t.Context()))
		equal(t, "before leaving", len(awaitStock(t, stock, stockpeer.Message).Data), 200_000)
	})
}

func TestJoinAPlainHost(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		id := string(session.NewRoomID())
		stock, err := stockpeer.Host(t.Context(), stockConfig(world, id))
		must(t, err)
		defer stock.Close()
		guest := newPlayer(world)
		guest.MustJoin(id)
		exchangePlain(t, guest, stock)
		stock.Close()
		equal(t, "cause", guest.Await(client.PeerLeft).Cause, client.Closed)
		within(t, time.Second, func() { wantError(t, guest.Await(client.RoomClosed).Err, client.ErrHostLeft) })
	})
}

func TestPlainHostReplacesItsLinkAfterASignalingBlip(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		id := string(session.NewRoomID())
		stock, err := stockpeer.Host(t.Context(), stockConfig(world, id))
		must(t, err)
		defer stock.Close()
		guest := newPlayer(world)
		guest.MustJoin(id)
		exchangePlain(t, guest, stock)

		guest.CutStreams(false)
		equal(t, "cause when the offer comes first", guest.Await(client.PeerLeft).Cause, client.Replaced)
		exchangePlain(t, guest, stock)

		time.Sleep(time.Minute)
		heal := world.Partition(guest.Machine, world.Servers[0].Machine)
		guest.CutStreams(false)
		must(t, stock.PeerConnection(guest.ID()).Close())
		equal(t, "cause when the close comes first", guest.Await(client.PeerLeft).Cause, client.Closed)
		heal()
		exchangePlain(t, guest, stock)
		equal(t, "closings", count(drain(guest.Room, time.Minute), client.RoomClosed), 0)

		// A host that really leaves at such a moment is not awaited for long.
		guest.CutStreams(false)
		stock.Close()
		within(t, 6*time.Second, func() { wantError(t, guest.Await(client.RoomClosed).Err, client.ErrHostLeft) })
	})
}

// A browser hides its addresses behind names, so only its checks reveal them.
func TestPlainPeerWithOnlyLocalNamesLinksAtOnce(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host := newPlayer(world)
		config := stockConfig(world, host.MustHost(client.RoomConfig{Open: true}).ID())
		config.EditCandidate = func(candidate string) string {
			fields := strings.Fields(candidate)
			fields[4] = "0b6a3f0e-52f3-4a8b-9d1e-1c2d3e4f5a6b.local"
			return strings.Join(fields, " ")
		}
		began := time.Now()
		stock, err := stockpeer.Join(t.Context(), config)
		must(t, err)
		defer stock.Close()
		equal(t, "round trips", time.Since(began).Round(rtt/2), 21*rtt/2)
		exchangePlain(t, host, stock)
	})
}

func TestOversizedMessageEndsOnlyItsPlainLink(t *testing.T) {
	for name, size := range map[string]int{"by a byte": 256<<10 + 1, "nearly the receive buffer": 1_000_000} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
				players := world.Room(2, client.RoomConfig{Open: true})
				host := players[0]
				config := stockConfig(world, host.Room.ID())
				config.EditRemoteSDP = func(sdp string) string {
					return regexp.MustCompile(`max-message-size:\d+`).ReplaceAllString(sdp, "max-message-size:16777216")
				}
				stock, err := stockpeer.Join(t.Context(), config)
				must(t, err)
				defer stock.Close()
				channel := stock.Channel(host.ID(), stockpeer.Reliable)
				for range 8 {
					must(t, channel.Send(make([]byte, size)))
				}

				events := drain(host.Room, time.Minute)
				if taken := 8*size - int(channel.BufferedAmount()); taken > size+1<<20 {
					t.Errorf("the host took in %d bytes", taken)
				}
				equal(t, "messages", count(events, client.Message), 0)
				equal(t, "departures", count(events, client.PeerLeft), 1)
				left := events[len(events)-1]
				equal(t, "who left", left.Peer, stock.ID())
				equal(t, "cause", left.Cause, client.Misbehaved)
				equal(t, "the error names the limit", strings.Contains(left.Err.Error(), "262144"), true)
				talk(t, host, players[1])
			})
		})
	}
}

func TestPlainPeerIsPushedBack(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host := newPlayer(world)
		stock, err := stockpeer.Join(t.Context(), stockConfig(world, host.MustHost(client.RoomConfig{Open: true}).ID()))
		must(t, err)
		defer stock.Close()
		const total, size = 160, 50_000
		for n := range total {
			must(t, stock.Send(host.ID(), stockpeer.Reliable, numbered(n, size)))
		}
		time.Sleep(30 * time.Second)
		if held := stock.Channel(host.ID(), stockpeer.Reliable).BufferedAmount(); held < total*size-6<<20 {
			t.Fatalf("the sender holds only %d bytes", held)
		}
		for n := range total {
			equal(t, "number", numberOf(host.Await(client.Message).Data), n)
		}
	})
}

func TestPlainPeerComesBackWithTheSameKey(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host := newPlayer(world)
		config := stockConfig(world, host.MustHost(client.RoomConfig{Open: true}).ID())
		for range 2 {
			stock, err := stockpeer.Join(t.Context(), config)
			must(t, err)
			exchangePlain(t, host, stock)
			stock.Close()
		}
	})
}
