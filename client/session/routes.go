package session

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

// maxStickyRoutes leaves room for strangers beside a full room. A forgotten
// route costs only a fall back to the default order.
const maxStickyRoutes = 4 * wire.MaxPeers

// routes decides which transport reaches which peer.
type routes struct {
	open   map[Transport]int // value: order of attachment
	added  int
	sticky *simplelru.LRU[identity.PeerID, Transport]
}

func newRoutes() routes {
	sticky, _ := simplelru.NewLRU[identity.PeerID, Transport](maxStickyRoutes, nil) // Fails only for a size below 1.
	return routes{open: map[Transport]int{}, sticky: sticky}
}

func (r *routes) add(transport Transport) {
	r.added++
	r.open[transport] = r.added
}

// remove reports whether transport was there.
func (r *routes) remove(transport Transport) bool {
	had := r.has(transport)
	delete(r.open, transport)
	return had
}

func (r *routes) has(transport Transport) bool { return r.open[transport] != 0 }

// heard notes a verified, fresh signal. The first path from a peer sticks until
// it closes or the peer offers on another.
func (r *routes) heard(signal *Signal, via Transport) {
	if current, _ := r.sticky.Get(signal.Signer); !r.has(current) || signal.Message.Type == Offer {
		r.sticky.Add(signal.Signer, via)
	}
}

// to lists the transports that may reach peer, best first.
func (r *routes) to(peer identity.PeerID, first Transport) []Transport {
	sticky, _ := r.sticky.Peek(peer)
	rank := map[Transport]Reach{}
	for transport := range r.open {
		switch reach := transport.Reach(peer); {
		case reach == Unreachable:
		case transport == first:
			rank[transport] = Linked + 2
		case transport == sticky:
			rank[transport] = Linked + 1
		default:
			rank[transport] = reach
		}
	}
	return slices.SortedFunc(maps.Keys(rank), func(a, b Transport) int {
		return cmp.Or(cmp.Compare(rank[b], rank[a]), cmp.Compare(r.open[a], r.open[b]))
	})
}
