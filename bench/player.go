//go:build unix

package main

import (
	"sync"
	"sync/atomic"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/roomtest"
)

// library is what every side does for a player, so that a scenario is written
// once. An error fails the child.
type library interface {
	id() client.PeerID
	// send is reliable, and waits while the library's buffer is full.
	send(to client.PeerID, data []byte)
	// update sends unreliably to every peer, without waiting.
	update(data []byte)
	path(to client.PeerID) client.Path
	close()
}

// player is a member of a venue's room.
type player struct {
	library
	machine *roomtest.Machine // nil on loopback
	gossip  dialer.Gossip

	handler   atomic.Pointer[func(client.Event)]
	listening chan struct{}
}

func (p *player) network() network.Config {
	if p.machine == nil {
		return network.Config{Loopback: true}
	}
	return p.machine.Network()
}

// listen hands the player's events to handle from now on. Until the first call
// they wait. Events of different peers or channels may come concurrently.
func (p *player) listen(handle func(client.Event)) {
	if p.handler.Swap(&handle) == nil {
		close(p.listening)
	}
}

func (p *player) deliver(event client.Event) {
	if p.handler.Load() == nil {
		<-p.listening
	}
	(*p.handler.Load())(event)
}

// onMessage listens for messages alone. A lost link fails the child.
func (p *player) onMessage(handle func(client.Event)) {
	p.listen(func(event client.Event) {
		switch event.Kind {
		case client.Message:
			handle(event)
		case client.PeerLeft:
			linkEnded(event)
		default:
		}
	})
}

// greet greets each peer that joins, and calls heard for each peer's greeting.
func (p *player) greet(heard func()) {
	var greeters sync.Map
	p.listen(func(event client.Event) {
		switch event.Kind {
		case client.PeerJoined:
			p.send(event.Peer, []byte(greeting))
		case client.Message:
			if _, again := greeters.LoadOrStore(event.Peer, true); again || string(event.Data) != greeting {
				fail("a greeting came twice or damaged: %q", event.Data)
			}
			heard()
		case client.PeerLeft:
			linkEnded(event)
		default:
		}
	})
}

// expect listens for the first event of a kind, and discards all others.
func (p *player) expect(kind client.EventKind) <-chan client.Event {
	first := make(chan client.Event, 1)
	p.listen(func(event client.Event) {
		if event.Kind == kind {
			select {
			case first <- event:
			default:
			}
		}
	})
	return first
}

// unexpected handles the messages of a player who should get none.
func unexpected(event client.Event) { fail("an unexpected message of %d bytes came", len(event.Data)) }

func linkEnded(event client.Event) { fail("a link ended as %q: %v", event.Cause, event.Err) }
