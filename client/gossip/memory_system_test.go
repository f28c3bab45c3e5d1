//go:build system

package gossip

import (
	"runtime"
	"slices"
	"testing"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-msgio"
	"google.golang.org/protobuf/proto"

	"github.com/roomlink/roomlink/client/gossip/internal/roomtable"
	"github.com/roomlink/roomlink/identity"
)

// strangersRoom is an RPC with an announcement by a fresh key. It is built here
// because a pubsub on the sending side would add caches of its own to the heap.
func strangersRoom(t testing.TB) []byte {
	key := identity.Generate()
	private, err := crypto.UnmarshalEd25519PrivateKey(key.PrivateKey())
	check(t, err)
	id, err := peer.IDFromPrivateKey(private)
	check(t, err)
	message := &pb.Message{From: []byte(id), Data: announcement(t, key, time.Now()), Seqno: make([]byte, 8), Topic: &roomsTopic}
	unsigned, err := proto.Marshal(message)
	check(t, err)
	message.Signature = key.Sign(append([]byte(pubsub.SignPrefix), unsigned...))
	rpc, err := proto.Marshal(&pb.RPC{Publish: []*pb.Message{message}})
	check(t, err)
	return rpc
}

func TestAWholeNodesMemoryStaysFlat(t *testing.T) {
	const perSecond, seconds = 500, 200
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	simulate(t, func(w world) {
		hub := w.carrier()
		sender, connect := w.bareHost(nil, hub)
		connect()
		stream, err := sender.NewStream(w.Context(), hub.host.ID(), pubsub.FloodSubID)
		check(w, err)
		base := heap()
		var sizes []float64
		for second := range seconds {
			for range perSecond {
				check(w, msgio.NewVarintWriter(stream).WriteMsg(strangersRoom(w)))
			}
			if w.pass(time.Second); second%10 == 5 {
				sizes = append(sizes, heap()-base)
			}
		}
		w.Logf("MiB over %d rooms: %.0f", perSecond*seconds, sizes)
		// pubsub sweeps its caches once a minute, so they first peak after two.
		if slices.Max(sizes[12:]) > 1.2*slices.Max(sizes[:12]) {
			w.Errorf("the heap kept growing: %.0f", sizes)
		}
		if got := locked(hub, func() int { return len(hub.publicRooms()) }); got != roomtable.MaxClaims {
			w.Errorf("%d rooms are listed, want a full table", got)
		}
	})
}
