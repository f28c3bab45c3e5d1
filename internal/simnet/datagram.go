package simnet

import (
	"net/netip"
	"sync"
)

const (
	udpHeaderBytes = 28
	// maxInFlight bounds the datagrams that one host has under way.
	maxInFlight = 1 << 16
)

// datagram is a packet on its way, or in a socket's queue.
type datagram struct {
	event
	from, to *Host
	src, dst netip.AddrPort
	payload  []byte
	queued   bool // it has reached the receiver's link, and waits for its turn there
}

var datagrams = sync.Pool{New: func() any { return new(datagram) }}

func (d *datagram) recycle() {
	*d = datagram{payload: d.payload[:0]}
	datagrams.Put(d)
}

// send starts payload on its way. Like UDP, it reports only a missing route.
func (c *packetConn) send(payload []byte, dst netip.AddrPort) error {
	from, n := c.host, c.host.net
	srcAddr, to, err := from.route(c.local.Addr(), dst.Addr())
	if err != nil || to == nil || !from.owns(srcAddr) {
		return err
	}
	now := n.now()
	src, ok := from.depart(netip.AddrPortFrom(srcAddr, c.local.Port()), dst, now)
	if !ok || !n.connected(from, to) || from.inFlight >= maxInFlight {
		return nil
	}
	due := now
	if from != to {
		if from.up.full(now, n.config.Bandwidth) {
			return nil
		}
		departure := from.up.carry(now, len(payload)+udpHeaderBytes, n.config.Bandwidth)
		flow := c.flowTo(to, dst)
		if flow.loses(&n.config) {
			return nil
		}
		due = flow.arrival(departure, &n.config)
	}

	d := datagrams.Get().(*datagram)
	d.task, d.due = d, due
	d.from, d.to, d.src, d.dst = from, to, src, dst
	d.payload = append(d.payload, payload...)
	from.inFlight++
	if due > now || n.overdue(now) {
		n.schedule(&d.event, due)
	} else {
		d.advance(now) // Nothing is ahead of it, so it needs no detour through the agenda.
	}
	return nil
}

// advance takes d across the receiver's link and into its socket.
func (d *datagram) advance(now instant) {
	n, dropped := d.to.net, false
	if bandwidth := n.config.Bandwidth; bandwidth > 0 && !d.queued && d.from != d.to {
		if dropped = d.to.down.full(d.due, bandwidth); !dropped {
			d.queued = true
			n.schedule(&d.event, d.to.down.carry(d.due, len(d.payload)+udpHeaderBytes, bandwidth))
			return
		}
	}
	d.from.inFlight--
	if !dropped && n.connected(d.from, d.to) {
		if c := d.to.admit(d, now); c != nil && c.enqueue(d) {
			return
		}
	}
	d.recycle()
}

// depart returns a datagram's source as the receiver will see it, unless the
// host's NAT drops it.
func (h *Host) depart(src, dst netip.AddrPort, now instant) (netip.AddrPort, bool) {
	switch {
	case h.owns(dst.Addr()):
		return src, true
	case h.config.NAT == UDPBlocked:
		return src, false
	case h.nat == nil || src.Addr().Is6():
		return src, true
	}
	port, ok := h.nat.outbound(src, dst, now)
	return netip.AddrPortFrom(h.public4, port), ok
}

// admit returns the socket that d is for, or nil if there is none or the
// host's NAT drops d.
func (h *Host) admit(d *datagram, now instant) *packetConn {
	dst := d.dst
	if h.config.NAT == UDPBlocked && d.from != h {
		return nil
	}
	if h.nat != nil && dst.Addr() == h.public4 {
		dst, _ = h.nat.inbound(dst.Port(), d.src, now)
	}
	if !h.owns(dst.Addr()) {
		return nil
	}
	return h.packetConns.find(dst)
}
