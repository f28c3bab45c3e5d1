package endpoint

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/ice"
)

const (
	// gatheredFor is how long addresses count as current, so that a burst of
	// joins asks once. NATs keep an idle mapping for 30 s or more.
	gatheredFor = 10 * time.Second
	// doubtedFor takes its place when the network may have changed.
	doubtedFor = time.Second / 2
)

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
		fresh = doubtedFor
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

// Candidates returns the addresses at which a peer may reach this endpoint now,
// best first, as SDP spells them.
func (e *Endpoint) Candidates() (candidates []string) {
	var listed []netip.AddrPort
	ranks := map[string]int{} // Within each kind, so that a late mapping does not change the relay's text.
	add := func(kind string, addr netip.AddrPort) {
		if addr.IsValid() && !slices.Contains(listed, addr) {
			candidates = append(candidates, formatCandidate(kind, addr, ranks[kind]))
			ranks[kind]++
			listed = append(listed, addr)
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

var typePreference = map[string]int{"host": 126, "srflx": 100, "relay": 0}

// formatCandidate blanks related addresses, as browsers do, since they would
// reveal what a relay hides. Rank is the position among the endpoint's candidates of that kind.
func formatCandidate(kind string, addr netip.AddrPort, rank int) string {
	priority := typePreference[kind]<<24 | (0xffff-rank)<<8 | 0xff
	text := fmt.Sprintf("candidate:%d 1 udp %d %v %d typ %s", typePreference[kind]+rank+1, priority, addr.Addr(), addr.Port(), kind)
	if kind != "host" {
		text += " raddr 0.0.0.0 rport 0"
	}
	return text
}
