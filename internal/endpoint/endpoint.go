// Package endpoint is one peer's UDP presence in one scope: a socket per
// address family, its public address and one TURN allocation, shared by all of
// the scope's links.
//
// pion sees each of these as a fixed local candidate, called a slot, and never
// gathers for itself. What stands behind a slot can therefore arrive late or
// change without disturbing a connection, and a room of 64 costs the same
// sockets, STUN requests and allocations as a room of 2.
package endpoint

import (
	"context"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pion/stun/v4"

	"github.com/roomlink/roomlink/internal/netguard"
)

// Config describes an Endpoint.
type Config struct {
	Guard netguard.Guard
	// PortMin and PortMax bound the local ports, unless both are zero.
	PortMin, PortMax uint16
	// PublicAddr, if valid, forwards its ports to this machine unchanged.
	PublicAddr netip.Addr
	// Interfaces, if not empty, names the only interfaces to use.
	Interfaces []string
	// RelayOnly opens no direct socket.
	RelayOnly bool
	Log       *slog.Logger
}

// Endpoint shares a scope's sockets between its flows. It is safe for
// concurrent use.
type Endpoint struct {
	config  Config
	slots   []*slot // fixed at Open
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	mu      sync.RWMutex
	flows   map[*Flow]struct{}
	byUfrag map[string]*Flow
	// Every flow that has sent to an address hears from it, and drops what its
	// keys do not open. No link can take another's packets by claiming its address.
	routes map[route][]*path

	gathering sync.Mutex // guards the rest; never held while taking mu or a flow's lock
	local     []netip.Addr
	listedAt  time.Time
	mappings  map[mappingKey]*mapping
	relay     relayState
}

// route is a remote address as seen from one slot.
type route struct {
	slot   *slot
	remote netip.AddrPort
}

// Open binds the sockets. It contacts nobody until Gather.
func Open(config Config) (*Endpoint, error) {
	e := &Endpoint{
		config:   config,
		flows:    map[*Flow]struct{}{},
		byUfrag:  map[string]*Flow{},
		routes:   map[route][]*path{},
		mappings: map[mappingKey]*mapping{},
	}
	e.life, e.end = context.WithCancel(context.Background())
	if err := e.openSlots(); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Close releases the sockets and the allocation, and waits for their goroutines.
func (e *Endpoint) Close() {
	e.gathering.Lock()
	e.end()
	e.gathering.Unlock()
	for _, slot := range e.slots {
		if socket := slot.socket.Load(); socket != nil {
			_ = socket.Close()
		}
	}
	e.workers.Wait()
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

// The slices in routes are replaced and never changed, so dispatch reads them unlocked.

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

// candidatesChanged tells every flow that Candidates has something new.
func (e *Endpoint) candidatesChanged() {
	e.mu.RLock()
	flows := make([]*Flow, 0, len(e.flows))
	for flow := range e.flows {
		flows = append(flows, flow)
	}
	e.mu.RUnlock()
	for _, flow := range flows {
		flow.localChanged()
	}
}
