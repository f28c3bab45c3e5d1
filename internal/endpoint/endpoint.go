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
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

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
	// The slices are replaced and never changed, so dispatch reads them unlocked.
	routes map[route][]*path

	gathering sync.Mutex // guards the rest; never held while taking mu or a flow's lock
	local     []netip.Addr
	listedAt  time.Time
	mappings  map[mappingKey]*mapping
	relay     relayState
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

// candidatesChanged tells every flow that Candidates has something new.
func (e *Endpoint) candidatesChanged() {
	e.mu.RLock()
	flows := slices.Collect(maps.Keys(e.flows))
	e.mu.RUnlock()
	for _, flow := range flows {
		flow.localChanged()
	}
}
