package endpoint

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/gammazero/deque"
	"github.com/pion/ice/v4"
	"github.com/pion/stun/v4"
	"github.com/pion/transport/v5"
)

// maxQueuedPackets holds one SCTP window.
const maxQueuedPackets = 1024

// Network is the transport.Net to give pion beside a Flow. It has no
// interfaces, so pion cannot open a socket of its own.
func Network() transport.Net { return noNetwork{} }

type noNetwork struct{ transport.Net }

func (noNetwork) Interfaces() ([]*transport.Interface, error) { return nil, nil }

func (noNetwork) ResolveUDPAddr(_, address string) (*net.UDPAddr, error) {
	literal, err := netip.ParseAddrPort(address)
	return net.UDPAddrFromAddrPort(literal), err
}

// GetListenAddresses implements ice.UDPMux.
func (f *Flow) GetListenAddresses() (addrs []net.Addr) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, slot := range f.endpoint.slots {
		if !slot.relay || !f.direct {
			addrs = append(addrs, net.UDPAddrFromAddrPort(slot.name))
		}
	}
	return addrs
}

// GetConn implements ice.UDPMux.
func (f *Flow) GetConn(_ string, addr net.Addr) (net.PacketConn, error) {
	slot := f.endpoint.slotNamed(addrPortOf(addr))
	if slot == nil {
		return nil, errors.New("no such local candidate")
	}
	return &slotConn{flow: f, slot: slot, closed: make(chan struct{})}, nil
}

// RemoveConnByUfrag implements ice.UDPMux. SetLocal and Close do its work.
func (*Flow) RemoveConnByUfrag(string) {}

// HandleCheck is the handler for SettingEngine.SetICEBindingRequestHandler.
func (f *Flow) HandleCheck(_ *stun.Message, local, remote ice.Candidate, _ *ice.CandidatePair) bool {
	slot := f.endpoint.slotNamed(AddrOf(local))
	return slot != nil && f.checked(route{slot, AddrOf(remote)})
}

// AddrOf returns a candidate's address, which is invalid if it is a name.
func AddrOf(candidate ice.Candidate) netip.AddrPort {
	addr, _ := netip.ParseAddr(candidate.Address())
	return netip.AddrPortFrom(addr.Unmap(), uint16(candidate.Port()))
}

func (e *Endpoint) slotNamed(name netip.AddrPort) *slot {
	for _, slot := range e.slots {
		if slot.name == name {
			return slot
		}
	}
	return nil
}

// slotConn is a slot as one generation of pion's agent sees it.
type slotConn struct {
	flow    *Flow
	slot    *slot
	closed  chan struct{}
	closing sync.Once
}

func (c *slotConn) ReadFromAddrPort(buffer []byte) (int, netip.AddrPort, error) {
	return c.flow.queues[c.slot.index].pop(buffer, c.closed)
}

func (c *slotConn) WriteToAddrPort(packet []byte, to netip.AddrPort) (int, error) {
	c.flow.write(route{c.slot, unmapped(to)}, packet)
	return len(packet), nil
}

func (c *slotConn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	n, from, err := c.ReadFromAddrPort(buffer)
	return n, net.UDPAddrFromAddrPort(from), err
}

func (c *slotConn) WriteTo(packet []byte, to net.Addr) (int, error) {
	return c.WriteToAddrPort(packet, addrPortOf(to))
}

func (c *slotConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return nil
}

func (c *slotConn) LocalAddr() net.Addr { return net.UDPAddrFromAddrPort(c.slot.name) }

// pion sets a deadline only on its way to Close, which does the unblocking.

func (*slotConn) SetDeadline(time.Time) error      { return nil }
func (*slotConn) SetReadDeadline(time.Time) error  { return nil }
func (*slotConn) SetWriteDeadline(time.Time) error { return nil }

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
