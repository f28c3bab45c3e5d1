package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/internal/endpoint"
	"github.com/roomlink/roomlink/internal/netguard"
)

var ping = []byte("roomlink doctor")

// relayFindings is what one TURN URL showed.
type relayFindings struct {
	checks  []Check
	works   bool
	sighted []sighting
}

// checkRelay echoes a packet between two allocations, as between two relayed
// players. If STUN has sighted the probe socket, that then sends to one of them.
func (e exam) checkRelay(ctx context.Context, from *endpoint.Endpoint, server ice.Server, probe net.PacketConn, known []sighting) (found relayFindings) {
	check := Check{Subject: server.URL, Name: RelayEcho}
	allocating, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	nearHears, farHears := make(chan netip.AddrPort, 16), make(chan netip.AddrPort, 16)
	const advice = "Check that this port is open, that the relay has the signaling server's secret and clock, and its quotas."
	near, err := from.Allocate(allocating, server, senders(nearHears))
	if err != nil {
		return relayFindings{checks: []Check{check.failed(err, advice)}}
	}
	defer near.Close()
	far, err := from.Allocate(allocating, server, senders(farHears))
	if err != nil {
		return relayFindings{checks: []Check{check.failed(err, advice)}}
	}
	defer far.Close()

	near.Admit(far.Addr())
	far.Admit(near.Addr())
	began := time.Now()
	_, found.works = e.repeat(ctx, func() { near.Send(ping, far.Addr()) }, farHears, near.Addr().Addr())
	if found.works {
		_, found.works = e.repeat(ctx, func() { far.Send(ping, near.Addr()) }, nearHears, far.Addr().Addr())
	}
	if !found.works {
		err = fmt.Errorf("it gave out %v, but relays nothing", near.Addr())
		return relayFindings{checks: []Check{check.failed(err, "Set the relay's public address, and let it send to its own relay ports.")}}
	}
	took := time.Since(began).Round(time.Millisecond)
	found.checks = []Check{check.measured(took).passed(fmt.Sprintf("echoed through %v in %v", far.Addr(), took))}

	// A relay refuses private peers, and other ports of its own machine.
	i := slices.IndexFunc(known, func(s sighting) bool {
		as := s.as.Addr()
		return as.Is4() == near.Addr().Addr().Is4() && as != near.Addr().Addr() && netguard.Classify(as) == netguard.Public
	})
	check.Name = RelayPorts
	if i < 0 {
		found.checks = append(found.checks, check.unknown("not tried without a public address of this machine's own"))
		return found
	}
	if err = e.guard.Check(near.Addr().Addr(), false); err == nil {
		near.Admit(known[i].as)
		send := func() { _, _ = probe.WriteTo(ping, net.UDPAddrFromAddrPort(near.Addr())) } // Silence tells.
		if as, heard := e.repeat(ctx, send, nearHears, known[i].as.Addr()); heard {
			found.checks, found.sighted = append(found.checks, check.passed("open")), []sighting{{near.Addr(), as}}
			return found
		}
		err = errors.New("nothing reaches " + near.Addr().String() + " from outside")
	}
	found.checks = append(found.checks, check.warned(err.Error(),
		"Check the relay's public address, and open its UDP relay ports. Until then both ends of a link must use this relay."))
	return found
}

// senders returns a receiver that notes who sent each packet.
func senders(heard chan<- netip.AddrPort) func([]byte, netip.AddrPort) {
	return func(_ []byte, from netip.AddrPort) {
		select {
		case heard <- from:
		default:
		}
	}
}

// repeat calls send until a packet from sender is heard.
func (e exam) repeat(ctx context.Context, send func(), heard <-chan netip.AddrPort, sender netip.Addr) (netip.AddrPort, bool) {
	ctx, cancel := context.WithTimeout(ctx, min(e.patience, packetPatience))
	defer cancel()
	ticker := time.NewTicker(packetInterval)
	defer ticker.Stop()
	for send(); ; {
		select {
		case from := <-heard:
			if from.Addr() == sender {
				return from, true
			}
		case <-ticker.C:
			send()
		case <-ctx.Done():
			return netip.AddrPort{}, false
		}
	}
}
