package doctor

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/internal/endpoint"
	"github.com/roomlink/roomlink/network"
)

// relaysAtOnce, with two allocations each, stays within a peer's usual quota.
const relaysAtOnce = 4

var errNoRelay = errors.New("no relay works, so this player cannot link with anyone")

// checkPaths tries the STUN servers and relays, and infers the NAT from both.
func (e exam) checkPaths(ctx context.Context, servers []ice.Server) (Report, error) {
	local := ":0"
	if e.guard.Confined() {
		local = "127.0.0.1:0"
	}
	probe, err := e.guard.Stack().ListenPacket(ctx, "udp", local)
	if err != nil {
		return Report{}, err
	}
	defer probe.Close()
	interfaces, err := e.guard.Stack().Interfaces()
	if err != nil {
		return Report{}, err
	}
	from, err := endpoint.Open(endpoint.Config{Guard: e.guard, RelayOnly: true, Log: cmp.Or(e.config.Logger, slog.New(slog.DiscardHandler))})
	if err != nil {
		return Report{}, err
	}
	defer from.Close()

	checks, sightings := e.checkSTUN(ctx, probe, servers)
	asked := len(checks) > 0
	relays := slices.DeleteFunc(slices.Clone(servers), func(server ice.Server) bool { return !server.IsRelay() })
	findings := make([]relayFindings, len(relays))
	var trying errgroup.Group
	trying.SetLimit(relaysAtOnce)
	for i, server := range relays {
		trying.Go(func() error {
			findings[i] = e.checkRelay(ctx, from, server, probe, sightings)
			return nil
		})
	}
	_ = trying.Wait() // Failures are findings.
	relayed := false
	for _, found := range findings {
		checks = append(checks, found.checks...)
		sightings = append(sightings, found.sighted...)
		relayed = relayed || found.works
	}
	nat := classify(sightings, interfaces, plain(probe.LocalAddr().String()).Port())
	if asked && len(sightings) == 0 && relayed {
		nat = UDPBlocked
	}
	checks = append(checks, checkNAT(nat, relayed))
	if e.config.ICE.RelayOnly && !relayed {
		check := Check{Subject: "this machine", Name: RelayEcho}
		checks = append(checks, check.failed(errNoRelay, "Name a TURN server or a signaling server that offers one, or turn relay-only off."))
	}
	return Report{Checks: checks, NAT: nat}, nil
}

// classify judges by IPv4, unless there are only sightings over IPv6.
func classify(sightings []sighting, interfaces []network.Interface, port uint16) NAT {
	overIPv6 := func(s sighting) bool { return s.by.Addr().Is6() }
	if overIPv4 := slices.DeleteFunc(slices.Clone(sightings), overIPv6); len(overIPv4) > 0 {
		sightings = overIPv4
	}
	own := func(s sighting) bool {
		return s.as.Port() == port && slices.ContainsFunc(interfaces, func(i network.Interface) bool { return slices.Contains(i.Addrs, s.as.Addr()) })
	}
	// A server on this side of the NAT sees the machine's own address.
	outside := slices.DeleteFunc(slices.Clone(sightings), own)
	destinations, sources := map[netip.AddrPort]bool{}, map[netip.AddrPort]bool{}
	for _, s := range outside {
		destinations[s.by], sources[s.as] = true, true
	}
	switch {
	case len(sightings) > 0 && len(outside) == 0:
		return NoNAT
	case len(sources) > 1:
		return Symmetric
	case len(destinations) > 1:
		return Cone
	}
	return UnknownNAT
}

func checkNAT(nat NAT, relayed bool) Check {
	check := Check{Subject: "this machine", Name: NATKind}
	switch {
	case nat == NoNAT:
		return check.passed("none between this machine and the servers")
	case nat == Cone:
		return check.passed("cone: most links will be direct")
	case nat == Symmetric && relayed:
		return check.passed("symmetric: links to players behind NATs will mostly be relayed")
	case nat == Symmetric:
		return check.warned("symmetric, and no relay works", "Use a server that offers TURN. Without it, most players behind NATs are out of reach.")
	case nat == UDPBlocked:
		return check.warned("UDP does not get through, so every link is relayed over TCP", "For less lag, allow UDP on this network and at the server.")
	}
	return check.unknown("telling takes answers from two STUN servers, or from one relay")
}
