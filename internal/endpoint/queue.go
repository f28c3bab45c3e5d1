package endpoint

import (
	"net"
	"net/netip"
	"sync"

	"github.com/gammazero/deque"
)

// maxQueuedPackets holds one SCTP window.
const maxQueuedPackets = 1024

type queuedPacket struct {
	data [maxDatagram]byte
	size int
	from netip.AddrPort
}

var packetPool = sync.Pool{New: func() any { return new(queuedPacket) }}

// packetQueue holds a slot's packets for one flow, and drops them when full,
// as a socket does.
type packetQueue struct {
	mu      sync.Mutex
	packets deque.Deque[*queuedPacket]
	ready   chan struct{}
}

func newPacketQueue() *packetQueue { return &packetQueue{ready: make(chan struct{}, 1)} }

func (q *packetQueue) push(data []byte, from netip.AddrPort) {
	q.mu.Lock()
	if q.packets.Len() < maxQueuedPackets {
		packet := packetPool.Get().(*queuedPacket)
		packet.size, packet.from = copy(packet.data[:], data), from
		q.packets.PushBack(packet)
		q.packets.SetBaseCap(q.packets.Cap()) // Bursts repeat.
	}
	q.mu.Unlock()
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

func (q *packetQueue) pop(buffer []byte, closed <-chan struct{}) (int, netip.AddrPort, error) {
	for {
		select {
		case <-closed:
			return 0, netip.AddrPort{}, net.ErrClosed
		default:
		}
		q.mu.Lock()
		if q.packets.Len() > 0 {
			packet := q.packets.PopFront()
			q.mu.Unlock()
			n, from := copy(buffer, packet.data[:packet.size]), packet.from
			packetPool.Put(packet)
			return n, from, nil
		}
		q.mu.Unlock()
		select {
		case <-q.ready:
		case <-closed:
		}
	}
}
