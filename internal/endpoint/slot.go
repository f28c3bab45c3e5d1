package endpoint

import (
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/portrange"
)

// maxLocalAddrs bounds the host candidates of a machine with many interfaces.
const maxLocalAddrs = 12

var (
	loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	// Relay slots are shown to pion under the addresses reserved for "no address".
	relayName4 = netip.MustParseAddrPort("192.0.0.8:9")
	relayName6 = netip.MustParseAddrPort("[100::8]:9")
)

// slot is one local candidate as pion sees it.
type slot struct {
	index  int
	name   netip.AddrPort
	relay  bool
	socket atomic.Pointer[socket] // nil for a relay slot
}

func (s *slot) reaches(remote netip.AddrPort) bool { return s.name.Addr().Is4() == remote.Addr().Is4() }

// openSlots binds the wildcard address where it may, because such a socket
// keeps working when the machine's address changes.
func (e *Endpoint) openSlots() error {
	if err := e.listAddrs(); err != nil {
		return err
	}
	if len(e.local) == 0 {
		return fmt.Errorf("no usable address on the interfaces %q", e.config.Interfaces)
	}
	names := e.local
	if !e.bindsEachAddr() {
		names = nil
		for _, family := range []func(netip.Addr) bool{netip.Addr.Is4, netip.Addr.Is6} {
			if i := slices.IndexFunc(e.local, family); i >= 0 {
				names = append(names, e.local[i])
			}
		}
	}
	for _, name := range names {
		if e.config.RelayOnly {
			break
		}
		socket, err := e.listen(name)
		if err != nil {
			return err
		}
		e.plug(e.addSlot(netip.AddrPortFrom(name, socket.bound.Port()), false), socket)
	}
	e.addSlot(relayName4, true)
	if slices.ContainsFunc(names, netip.Addr.Is6) {
		e.addSlot(relayName6, true)
	}
	return nil
}

func (e *Endpoint) bindsEachAddr() bool {
	return e.config.Guard.Confined() || len(e.config.Interfaces) > 0
}

func (e *Endpoint) addSlot(name netip.AddrPort, relay bool) *slot {
	added := &slot{index: len(e.slots), name: name, relay: relay}
	e.slots = append(e.slots, added)
	return added
}

func (e *Endpoint) plug(slot *slot, socket *socket) {
	if old := slot.socket.Swap(socket); old != nil {
		_ = old.Close()
	}
	e.workers.Go(func() { e.readSocket(slot, socket) })
}

// listAddrs refreshes e.local. Loopback comes last, and is there so that two
// players on a machine without a network can meet.
func (e *Endpoint) listAddrs() error {
	e.listedAt = time.Now()
	if e.config.Guard.Confined() {
		e.local = []netip.Addr{loopback4}
		return nil
	}
	interfaces, err := e.config.Guard.Stack().Interfaces()
	if err != nil {
		return fmt.Errorf("list network interfaces: %w", err)
	}
	var addrs, loopback []netip.Addr
	for _, each := range interfaces {
		if len(e.config.Interfaces) > 0 && !slices.Contains(e.config.Interfaces, each.Name) {
			continue
		}
		for _, addr := range each.Addrs {
			if addr = addr.Unmap(); addr == loopback4 {
				loopback = []netip.Addr{addr}
			} else if netguard.Classify(addr) >= netguard.Private && len(addrs) < maxLocalAddrs {
				addrs = append(addrs, addr)
			}
		}
	}
	e.local = slices.Concat(addrs, loopback)
	return nil
}

// rebind moves each slot whose own address has gone to an address without one.
func (e *Endpoint) rebind() {
	free := slices.Clone(e.local)
	var stranded []*slot
	for _, slot := range e.slots {
		socket := slot.socket.Load()
		if socket == nil || socket.bound.Addr().IsUnspecified() {
			continue
		}
		if i := slices.Index(free, socket.bound.Addr()); i >= 0 {
			free = slices.Delete(free, i, i+1)
		} else {
			stranded = append(stranded, slot)
		}
	}
	for _, slot := range stranded {
		i := slices.IndexFunc(free, func(addr netip.Addr) bool { return addr.Is4() == slot.name.Addr().Is4() })
		if i < 0 {
			continue
		}
		if socket, err := e.listen(free[i]); err == nil {
			e.plug(slot, socket)
			free = slices.Delete(free, i, i+1)
		}
	}
}

// listen opens a socket for addr, or for its whole family, within the port range.
func (e *Endpoint) listen(addr netip.Addr) (*socket, error) {
	switch {
	case e.bindsEachAddr():
	case addr.Is4():
		addr = netip.IPv4Unspecified()
	default:
		addr = netip.IPv6Unspecified()
	}
	conn, err := portrange.Listen(e.life, e.config.Guard.Stack(), addr, e.config.PortMin, e.config.PortMax)
	if err != nil {
		return nil, err
	}
	return newSocket(conn, addr), nil
}

func (e *Endpoint) slotNamed(name netip.AddrPort) *slot {
	for _, slot := range e.slots {
		if slot.name == name {
			return slot
		}
	}
	return nil
}
