package endpoint

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/pion/stun/v4"

	"github.com/roomlink/roomlink/client/ice"
)

const (
	// gatheredFor is how long addresses count as current, so that a burst of
	// joins asks once. NATs keep an idle mapping for 30 s or more.
	gatheredFor    = 10 * time.Second
	stunTimeout    = 4 * time.Second
	stunFirstRetry = 60 * time.Millisecond
)

// Candidate is an address at which a peer may reach this endpoint.
type Candidate struct {
	Addr netip.AddrPort
	// Type is "host", "srflx" or "relay".
	Type string
	rank int // position among the endpoint's candidates
}

// String returns the candidate as SDP spells it. Related addresses are blanked,
// as browsers do, since they would reveal what a relay hides.
func (c Candidate) String() string {
	preference := map[string]int{"host": 126, "srflx": 100, "relay": 0}[c.Type]
	text := fmt.Sprintf("candidate:%d 1 udp %d %v %d typ %s", c.rank+1, preference<<24|(0xffff-c.rank)<<8|0xff, c.Addr.Addr(), c.Addr.Port(), c.Type)
	if c.Type != "host" {
		text += " raddr 0.0.0.0 rport 0"
	}
	return text
}

type mappingKey struct {
	slot   *slot
	server string
}

// mapping is what one STUN server says of one slot.
type mapping struct {
	request  [stun.TransactionIDSize]byte
	answered chan struct{} // nil unless a request is in flight
	askedAt  time.Time
	public   netip.AddrPort
}

// Gather brings the candidates up to date with snapshot, in the background.
// Flows are notified of new ones. Doubt says that the network may have changed,
// so that nothing known is taken on trust.
func (e *Endpoint) Gather(snapshot ice.Snapshot, doubt bool) {
	e.gathering.Lock()
	if e.life.Err() != nil {
		e.gathering.Unlock()
		return
	}
	fresh := gatheredFor
	if doubt {
		fresh = time.Second / 2
	}
	before := e.local
	if time.Since(e.listedAt) > fresh && e.listAddrs() == nil {
		e.rebind()
	}
	changed := !slices.Equal(before, e.local)
	e.askSTUN(snapshot.Servers(), fresh)
	if e.noteRelays(snapshot) {
		e.needRelay(doubt)
	}
	e.gathering.Unlock()
	if changed {
		e.candidatesChanged()
	}
}

// Prepare is the cheap part of Gather: it asks STUN and takes renewed
// credentials, and allocates nothing.
func (e *Endpoint) Prepare(snapshot ice.Snapshot) {
	e.gathering.Lock()
	defer e.gathering.Unlock()
	if e.life.Err() == nil {
		e.askSTUN(snapshot.Servers(), gatheredFor)
		e.noteRelays(snapshot)
	}
}

// askSTUN asks each server over UDP, TURN servers included, how it sees each socket.
func (e *Endpoint) askSTUN(servers []ice.Server, fresh time.Duration) {
	current := map[mappingKey]*mapping{}
	for _, server := range servers {
		uri, err := stun.ParseURI(server.URL)
		if err != nil || uri.Proto != stun.ProtoTypeUDP {
			continue
		}
		address := fmt.Sprint(uri.Host, " ", uri.Port)
		for _, slot := range e.slots {
			key := mappingKey{slot, address}
			if slot.relay || current[key] != nil {
				continue
			}
			known := e.mappings[key]
			if known == nil {
				known = &mapping{}
			}
			current[key] = known
			if known.answered == nil && time.Since(known.askedAt) > fresh {
				request, answered := stun.MustBuild(stun.TransactionID, stun.BindingRequest), make(chan struct{})
				known.request, known.answered, known.askedAt = request.TransactionID, answered, time.Now()
				e.workers.Go(func() {
					e.repeatRequest(slot, uri, request.Raw, answered)
					e.gathering.Lock()
					defer e.gathering.Unlock()
					if known.answered == answered {
						known.answered = nil
					}
				})
			}
		}
	}
	e.mappings = current
}

func (e *Endpoint) repeatRequest(slot *slot, server *stun.URI, request []byte, answered <-chan struct{}) {
	ctx, cancel := context.WithTimeout(e.life, stunTimeout)
	defer cancel()
	addrs, err := e.config.Guard.Resolve(ctx, server.Host, false)
	if err != nil {
		e.config.Log.Debug("STUN server unusable", "server", server.String(), "err", err)
		return
	}
	addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool { return !slot.reaches(netip.AddrPortFrom(addr, 0)) })
	for try, wait := 0, stunFirstRetry; len(addrs) > 0; try, wait = try+1, wait+wait/2 {
		e.send(route{slot, netip.AddrPortFrom(addrs[try%len(addrs)], uint16(server.Port))}, request) //nolint:gosec // The snapshot has checked it.
		select {
		case <-answered:
			return
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

func (e *Endpoint) receiveMapping(response *stun.Message) {
	var mapped stun.XORMappedAddress
	if mapped.GetFrom(response) != nil {
		return
	}
	addr, _ := netip.AddrFromSlice(mapped.IP)
	public, changed := netip.AddrPortFrom(addr.Unmap(), uint16(mapped.Port)), false
	e.gathering.Lock()
	for _, known := range e.mappings {
		if known.answered != nil && known.request == response.TransactionID {
			close(known.answered)
			changed = known.public != public
			known.answered, known.public = nil, public
		}
	}
	e.gathering.Unlock()
	if changed {
		e.candidatesChanged()
	}
}

// Candidates returns the addresses known now, best first.
func (e *Endpoint) Candidates() (candidates []Candidate) {
	add := func(kind string, addr netip.AddrPort) {
		if addr.IsValid() && !slices.ContainsFunc(candidates, func(c Candidate) bool { return c.Addr == addr }) {
			candidates = append(candidates, Candidate{Addr: addr, Type: kind, rank: len(candidates)})
		}
	}
	e.gathering.Lock()
	defer e.gathering.Unlock()
	for _, slot := range e.slots {
		socket := slot.socket.Load()
		if socket == nil {
			continue
		}
		for _, addr := range e.local {
			host := netip.AddrPortFrom(addr, socket.bound.Port())
			// A distant peer would send to its own loopback, so that is offered only by itself.
			wildcard := socket.bound.Addr().IsUnspecified() && (!addr.IsLoopback() || len(e.local) == 1)
			if host == socket.bound || wildcard && slot.reaches(host) {
				add("host", host)
			}
		}
		if fixed := netip.AddrPortFrom(e.config.PublicAddr, socket.bound.Port()); slot.reaches(fixed) {
			add("srflx", fixed)
		}
	}
	var public []netip.AddrPort
	for _, known := range e.mappings {
		public = append(public, known.public)
	}
	slices.SortFunc(public, netip.AddrPort.Compare) // A candidate whose rank changed would count as new.
	for _, addr := range public {
		add("srflx", addr)
	}
	if allocation := e.relay.current.Load(); allocation != nil {
		add("relay", allocation.Addr())
	}
	return candidates
}
