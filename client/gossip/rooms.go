package gossip

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
)

// watchInterval is the least time between two lists from WatchRooms.
const watchInterval = 100 * time.Millisecond

// Rooms returns the public rooms that are announced now, ordered by id. On a
// node that has just started, it first waits to hear from a peer, and fails with
// ErrNoPeers once every way to one has failed.
func (n *Node) Rooms(ctx context.Context) ([]dialer.Announcement, error) {
	var (
		rooms   []dialer.Announcement
		failure error
	)
	err := n.await(ctx, func() bool {
		n.startListing()
		switch {
		case n.closed:
			failure = net.ErrClosed
		case n.online == 0 && n.searching(), n.online > 0 && !n.listed():
			return false
		default:
			if failure = n.offline(); failure == nil {
				rooms = n.publicRooms()
			}
		}
		return true
	})
	if err != nil {
		return nil, fmt.Errorf("no gossip peer has listed its rooms: check the bootstrap address and the topic root (%w)", err)
	}
	return rooms, failure
}

// WatchRooms yields the public rooms as they are now, which on a new node is
// none, and again after each change. A slow reader skips to the latest list. The
// sequence ends with ctx or the node.
func (n *Node) WatchRooms(ctx context.Context) iter.Seq[[]dialer.Announcement] {
	return func(yield func([]dialer.Announcement) bool) {
		var last []dialer.Announcement
		for first := true; ; first = false {
			n.mu.Lock()
			n.startListing()
			rooms, closed, changed := n.publicRooms(), n.closed, n.nextChange()
			n.mu.Unlock()
			if closed || (first || !slices.Equal(rooms, last)) && !yield(slices.Clone(rooms)) {
				return
			}
			last = rooms
			pause := time.After(watchInterval)
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
			select {
			case <-pause:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (n *Node) startListing() {
	n.listing = true
	n.catchUp()
}

// listed reports whether a neighbour has sent its table, or none is going to.
func (n *Node) listed() bool {
	waiting := false
	for _, nb := range n.neighbours {
		if nb.list == answered {
			return true
		}
		waiting = waiting || nb.list == asked
	}
	return !waiting
}

func (n *Node) publicRooms() []dialer.Announcement {
	var rooms []dialer.Announcement
	for entry := range n.table.All(n.now()) {
		if entry.Public && !entry.PasswordRequired && entry.State != string(dialer.Closed) {
			rooms = append(rooms, fromWire(entry.RoomAnnounce))
		}
	}
	slices.SortFunc(rooms, func(a, b dialer.Announcement) int {
		return cmp.Or(cmp.Compare(a.Room, b.Room), cmp.Compare(a.Host, b.Host))
	})
	return rooms
}
