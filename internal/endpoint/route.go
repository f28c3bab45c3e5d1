package endpoint

import (
	"net/netip"
	"slices"

	"github.com/pion/stun/v4"
)

// route is a remote address as seen from one slot.
type route struct {
	slot   *slot
	remote netip.AddrPort
}

func (e *Endpoint) readSocket(slot *slot, socket *socket) {
	take := func(packet []byte, from netip.AddrPort) { e.dispatch(route{slot, from}, packet) }
	buffer := make([]byte, maxDatagram)
	for full := 0; ; {
		n, from, err := socket.Receive(buffer)
		if err != nil {
			return
		}
		if take(buffer[:n], from); n >= fullPacket {
			if full++; full == joinAfter && socket.receiveTrains(take) {
				return
			}
		}
	}
}

// dispatch hands a datagram to the flows that it may belong to.
func (e *Endpoint) dispatch(from route, packet []byte) {
	var message *stun.Message
	if stun.IsMessage(packet) {
		if message = (&stun.Message{Raw: packet}); message.Decode() != nil {
			return
		}
	}
	if message != nil && message.Type == stun.BindingRequest {
		e.mu.RLock()
		flow := e.byUfrag[addressee(message)]
		e.mu.RUnlock()
		if flow != nil {
			flow.receiveCheck(from, message)
		}
		return
	}
	if message != nil && message.Type == stun.BindingSuccess && !message.Contains(stun.AttrMessageIntegrity) {
		e.receiveMapping(message) // A peer's answer would be signed.
		return
	}
	e.mu.RLock()
	paths := e.routes[from]
	e.mu.RUnlock()
	for _, path := range paths {
		path.flow.receive(path, packet, message)
	}
}

// send writes a datagram, and drops it if the slot has nothing behind it.
func (e *Endpoint) send(to route, packet []byte) {
	if socket := to.slot.socket.Load(); socket != nil {
		socket.Send(packet, to.remote)
	} else {
		e.sendRelayed(packet, to.remote)
	}
}

func (e *Endpoint) addRoute(p *path) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.routes[p.route] = append(slices.Clip(e.routes[p.route]), p)
}

func (e *Endpoint) removeRoute(p *path) {
	e.mu.Lock()
	defer e.mu.Unlock()
	rest := slices.DeleteFunc(slices.Clone(e.routes[p.route]), func(other *path) bool { return other == p })
	if len(rest) == 0 {
		delete(e.routes, p.route)
	} else {
		e.routes[p.route] = rest
	}
}
