package endpoint

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/pion/ice/v4"
	"github.com/pion/stun/v4"
	"github.com/pion/transport/v5"
)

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
		if !slot.relay || !f.noRelay {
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
	slot := f.endpoint.slotNamed(addrOf(local))
	return slot != nil && f.checked(route{slot, addrOf(remote)})
}

// addrOf returns a candidate's address, which is invalid if it is a name.
func addrOf(candidate ice.Candidate) netip.AddrPort {
	addr, _ := netip.ParseAddr(candidate.Address())
	return netip.AddrPortFrom(addr.Unmap(), uint16(candidate.Port()))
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
