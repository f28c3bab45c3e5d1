package doctor

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/internal/endpoint"
	"github.com/roomlink/roomlink/internal/endpoint/turnconn"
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
// players, and if that works checks the relay's ports.
func (e exam) checkRelay(ctx context.Context, from *endpoint.Endpoint, server ice.Server, probe net.PacketConn, known []sighting) relayFindings {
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
	_, works := e.repeat(ctx, func() { near.Send(ping, far.Addr()) }, farHears, near.Addr().Addr())
	if works {
		_, works = e.repeat(ctx, func() { far.Send(ping, near.Addr()) }, nearHears, far.Addr().Addr())
	}
	if !works {
		err = fmt.Errorf("it gave out %v, but relays nothing", near.Addr())
		return relayFindings{checks: []Check{check.failed(err, "Set the relay's public address, and let it send to its own relay ports.")}}
	}
	took := time.Since(began).Round(time.Millisecond)
	echo := check.measured(took).passed(fmt.Sprintf("echoed through %v in %v", far.Addr(), took))
	ports, sighted := e.checkRelayPorts(ctx, Check{Subject: server.URL, Name: RelayPorts}, near, nearHears, probe, known)
	return relayFindings{checks: []Check{echo, ports}, works: true, sighted: sighted}
}

// checkRelayPorts sends from the probe socket straight to an allocation, which
// then sights that socket from one more address.
func (e exam) checkRelayPorts(ctx context.Context, check Check, to *turnconn.Conn, hears <-chan netip.AddrPort, probe net.PacketConn, known []sighting) (Check, []sighting) {
	const advice = "Check the relay's public address, and open its UDP relay ports. Until then both ends of a link must use this relay."
	relayed := to.Addr()
	// A relay refuses private peers, and other ports of its own machine.
	i := slices.IndexFunc(known, func(s sighting) bool {
		as := s.as.Addr()
		return as.Is4() == relayed.Addr().Is4() && as != relayed.Addr() && netguard.Classify(as) == netguard.Public
	})
	if i < 0 {
		return check.unknown("not tried without a public address of this machine's own"), nil
	}
	if err := e.guard.Check(relayed.Addr(), false); err != nil {
		return check.warned(err.Error(), advice), nil
	}
	to.Admit(known[i].as)
	send := func() { _, _ = probe.WriteTo(ping, net.UDPAddrFromAddrPort(relayed)) } // Silence tells.
	as, heard := e.repeat(ctx, send, hears, known[i].as.Addr())
	if !heard {
		return check.warned(fmt.Sprintf("nothing reaches %v from outside", relayed), advice), nil
	}
	return check.passed("open"), []sighting{{relayed, as}}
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
