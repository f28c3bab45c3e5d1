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
	stunTimeout    = 4 * time.Second
	stunFirstRetry = 60 * time.Millisecond
)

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
				e.requestMapping(known, slot, uri)
			}
		}
	}
	e.mappings = current
}

// requestMapping asks in the background. The caller holds e.gathering.
func (e *Endpoint) requestMapping(known *mapping, slot *slot, uri *stun.URI) {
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
