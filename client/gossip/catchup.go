package gossip

import (
	"maps"

	"github.com/roomlink/roomlink/client/gossip/internal/roomtable"
)

// maxAsked is how many neighbours are asked, not counting the chosen ones.
const maxAsked = 4

// listState is how far a neighbour is with sending its whole table.
type listState int

const (
	unasked listState = iota
	asked
	answered
	failed
)

// catchUp asks neighbours for what this node may have missed. The whole table
// costs a signature check for each room, so a player asks for it only once it
// lists rooms. The caller holds mu.
func (n *Node) catchUp() {
	if n.closed {
		return
	}
	if n.listing || n.carry {
		n.askForEveryRoom()
	}
	for _, t := range n.topics {
		if t.room == "" {
			continue
		}
		maps.DeleteFunc(t.asked, func(nb *neighbour, _ bool) bool { return !nb.open })
		for id, nb := range n.neighbours {
			if nb.online() && nb.holds && !t.asked[nb] && (len(t.asked) < maxAsked || n.chosen(id)) {
				t.asked[nb] = true
				n.workers.Go(func() { _ = n.ask(id, t.room, roomtable.MaxHosts) })
			}
		}
	}
}

func (n *Node) askForEveryRoom() {
	for _, k := range n.keepers {
		if nb := n.neighbours[k.peer.ID]; nb != nil && k.purpose != asLAN {
			n.askForList(nb)
		}
	}
	if !n.listing {
		return // A bootstrap node's players tell it of their own rooms.
	}
	count := 0
	for _, nb := range n.neighbours {
		if nb.list != unasked {
			count++
		}
	}
	for _, nb := range n.neighbours {
		if count < maxAsked && n.askForList(nb) {
			count++
		}
	}
}

func (n *Node) askForList(nb *neighbour) bool {
	if !nb.online() || !nb.holds || nb.list != unasked {
		return false
	}
	nb.list = asked
	n.workers.Go(func() {
		err := n.ask(nb.id, everyRoom, roomtable.MaxClaims+maxScopes*roomtable.MaxHosts)
		n.mu.Lock()
		defer n.mu.Unlock()
		if nb.list = answered; err != nil {
			nb.list = failed
		}
		n.notify()
	})
	return true
}
