//go:build unix

package main

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

func featureScenarios() []scenario {
	return []scenario{
		startUp(1), startUp(10),
		roomOf(2), roomOf(64),
		messageSizes(),
		reconnect(4), reconnect(40),
		migration(4), migration(40),
		quickMatch(10), quickMatch(4000),
	}
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// startUp starts clients one after another in a new process, each until it hosts a
// room on loopback.
func startUp(clients int) scenario {
	r := row{name: fmt.Sprintf("features/start-up to hosting, %d in a process", clients), unit: milliseconds}
	return scenario{rows: []row{r}, baseline: stock, reps: 5, run: func(t *trial) {
		empty := onLoopback(t)
		t.addTime(r, timed(func() {
			for range clients {
				v := *empty
				v.enter(v.newPlayer())
			}
		}))
	}}
}

// roomOf has the last player of a mesh on loopback come and go five times. A join
// ends when greetings have crossed all of its links.
func roomOf(count int) scenario {
	name := fmt.Sprintf("features/room of %d, ", count)
	joined := row{name: name + "last player joins", unit: milliseconds}
	reached := row{name: name + "a message reaches all", unit: microseconds}
	closed := row{name: name + "Close", unit: milliseconds}
	return scenario{rows: []row{joined, reached, closed}, baseline: stock, reps: 1, run: func(t *trial) {
		v := onLoopback(t)
		var others []*player
		for range size(t, count, 3) - 1 {
			others = append(others, v.admit(others))
		}
		for range size(t, 5, 1) {
			time.Sleep(size(t, 200*time.Millisecond, 0))
			var last *player
			t.addTime(joined, timed(func() { last = v.admit(others) }))
			time.Sleep(size(t, 200*time.Millisecond, 0))
			t.addTime(reached, timeReaching(last, others))
			last.listen(func(client.Event) {})
			awaitAll(others, client.PeerLeft, func() { t.addTime(closed, timed(last.close)) })
		}
	}}
}

// awaitAll calls cause, and returns the next event of a kind at each player.
func awaitAll(players []*player, kind client.EventKind, cause func()) (events []client.Event) {
	var expected []<-chan client.Event
	for _, p := range players {
		expected = append(expected, p.expect(kind))
	}
	cause()
	for _, event := range expected {
		events = append(events, <-event)
	}
	return events
}

// timeReaching sends each of the others a reliable message, and waits for all to arrive.
func timeReaching(from *player, others []*player) time.Duration {
	message := bytes.Repeat([]byte{1}, smallMessage)
	return timed(func() {
		for _, event := range awaitAll(others, client.Message, func() {
			for _, p := range others {
				from.send(p.id(), message)
			}
		}) {
			if event.Peer != from.id() || !bytes.Equal(event.Data, message) {
				fail("a message came damaged")
			}
		}
	})
}

// messageSizes times lone reliable messages on loopback. Stock pion sends what is
// over 64 KiB in pieces of that size, as its users must with browsers.
func messageSizes() scenario {
	const stockPiece = 64 << 10
	sizes := []int{1, 1 << 10, 64 << 10, 1 << 20, 16 << 20}
	var rows []row
	for _, name := range []string{"1 B", "1 KiB", "64 KiB", "1 MiB", "16 MiB"} {
		rows = append(rows, row{name: "features/one message of " + name, unit: milliseconds})
	}
	return scenario{rows: rows, baseline: stock, reps: 3, run: func(t *trial) {
		players := onLoopback(t).gather(2)
		for i, r := range rows {
			total := size(t, sizes[i], 2*stockPiece)
			piece := total
			if t.side == stock {
				piece = min(total, stockPiece)
			}
			s := newStream(players[1], players[0], piece)
			players[0].onMessage(s.receive)
			t.addTime(r, medianTime(size(t, min(1+(16<<20)/total, 51), 1), func() time.Duration {
				time.Sleep(time.Millisecond)
				return s.transfer(total / piece)
			}))
		}
	}}
}

// settledRoom forms a mesh at 50 ms RTT, and lets it come to rest.
func settledRoom(t *trial, count int) []*player {
	players := inWorld(t, roomtest.Config{RTT: rtt}).gather(size(t, count, 3))
	time.Sleep(size(t, time.Second, 4*rtt))
	return players
}

// reconnect resets a member's WebSocket and waits until it is online again. Then it
// moves the member to another address, and waits until a message has reached everyone.
func reconnect(count int) scenario {
	name := fmt.Sprintf("features/reconnect in a room of %d, ", count)
	signaling := row{name: name + "signaling", unit: milliseconds}
	moved := row{name: name + "new address", unit: milliseconds}
	return scenario{rows: []row{signaling, moved}, reps: 3, run: func(t *trial) {
		players := settledRoom(t, count)
		last := len(players) - 1
		member := players[last]
		t.addTime(signaling, timed(func() {
			awaitAll(players[last:], client.SignalingOnline, func() { member.machine.CutStreams(false) })
		}))
		member.machine.ChangeAddress()
		t.addTime(moved, timeReaching(member, players[:last]))
	}}
}

// migration has the host leave, and then its successor crash, which takes the
// grace period of 15 s to tell from an outage. Each ends when every member names
// the same new host.
func migration(count int) scenario {
	name := fmt.Sprintf("features/migration in a room of %d, ", count)
	left := row{name: name + "host leaves", unit: milliseconds}
	crashed := row{name: name + "host crashes", unit: milliseconds}
	return scenario{rows: []row{left, crashed}, reps: 1, run: func(t *trial) {
		players := settledRoom(t, count)
		host := players[0]
		replace := func(r row, depart func()) {
			players = slices.DeleteFunc(players, func(p *player) bool { return p == host })
			host.listen(func(client.Event) {})
			var changes []client.Event
			t.addTime(r, timed(func() { changes = awaitAll(players, client.HostChanged, func() { go depart() }) }))
			successor := slices.IndexFunc(players, func(p *player) bool { return p.id() == changes[0].Peer })
			if successor < 0 || slices.ContainsFunc(changes, func(e client.Event) bool { return e.Peer != changes[0].Peer }) {
				fail("the members do not agree on a new host")
			}
			host = players[successor]
		}
		replace(left, host.close)
		time.Sleep(time.Second)
		crashing := host.machine
		replace(crashed, func() { crashing.SetOffline(true) })
	}}
}
