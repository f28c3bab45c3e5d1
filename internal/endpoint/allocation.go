package endpoint

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/pion/stun/v4"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/internal/endpoint/turnconn"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/paste"
)

// relayHeadStart is each TURN URL's lead over the next.
const relayHeadStart = 200 * time.Millisecond

// allocation is one relayed address on one TURN server.
type allocation = turnconn.Conn

func (e *Endpoint) sendRelayed(packet []byte, to netip.AddrPort) {
	e.relay.used.Store(true)
	held := e.relay.current.Load()
	if held == nil {
		return
	}
	// A relay on a public address cannot reach a private one.
	if relayed := held.Addr().Addr(); to.Addr().Is4() == relayed.Is4() && netguard.Classify(to.Addr()) >= netguard.Classify(relayed) {
		held.Send(packet, to)
	}
}

// allocateFirst races the servers: those over UDP, then TCP, then TLS.
func (e *Endpoint) allocateFirst(ctx context.Context) (*allocation, error) {
	cost := func(server ice.Server) int {
		return strings.Count(server.URL, "transport=tcp") + 2*strings.Count(server.URL, "turns:")
	}
	servers := slices.SortedStableFunc(slices.Values(e.relayServers()), func(a, b ice.Server) int { return cost(a) - cost(b) })
	errs := make([]error, len(servers))
	won, err := netguard.Race(ctx, len(servers), relayHeadStart, func(ctx context.Context, i int) (*allocation, error) {
		allocation, err := e.Allocate(ctx, servers[i], e.receiveRelayed)
		if err != nil {
			errs[i] = fmt.Errorf("%v: %w", servers[i], paste.PrintableError(err))
		}
		return allocation, err
	})
	if err != nil {
		return nil, errors.Join(errs...)
	}
	return won, nil
}

// Allocate opens an allocation on server that belongs to the caller, and not to
// the endpoint's flows. Receive is as in turnconn.Config.
func (e *Endpoint) Allocate(ctx context.Context, server ice.Server, receive func([]byte, netip.AddrPort)) (*turnconn.Conn, error) {
	uri, err := stun.ParseURI(server.URL)
	if err != nil {
		return nil, err
	}
	addrs, err := e.config.Guard.Resolve(ctx, uri.Host, false)
	if err != nil {
		return nil, err
	}
	// The first address's error is the one reported, so it should be one that can work.
	slices.SortStableFunc(addrs, func(a, b netip.Addr) int { return e.unreachable(a) - e.unreachable(b) })
	return netguard.Race(ctx, len(addrs), relayHeadStart, func(ctx context.Context, i int) (*allocation, error) {
		at := netip.AddrPortFrom(addrs[i], uint16(uri.Port)) //nolint:gosec // The snapshot has checked it.
		transport, err := e.connect(ctx, uri, at)
		if err != nil {
			return nil, err
		}
		return turnconn.Allocate(ctx, turnconn.Config{
			Transport: transport, IPv6: at.Addr().Is6(), Receive: receive,
			Credentials: func() turnconn.Credentials { return e.latestCredentials(server) },
		})
	})
}

// unreachable is 1 if this machine has no address from which to reach addr, and else 0.
func (e *Endpoint) unreachable(addr netip.Addr) int {
	if e.sourceFor(addr).IsValid() {
		return 0
	}
	return 1
}

func (e *Endpoint) sourceFor(remote netip.Addr) netip.Addr {
	e.gathering.Lock()
	defer e.gathering.Unlock()
	for _, local := range e.local {
		if local.Is4() == remote.Is4() && (remote.IsLoopback() || !local.IsLoopback()) {
			return local
		}
	}
	return netip.Addr{}
}

// connect opens the transport to a TURN server whose address has passed the guard.
func (e *Endpoint) connect(ctx context.Context, uri *stun.URI, at netip.AddrPort) (turnconn.Transport, error) {
	source := e.sourceFor(at.Addr())
	if !source.IsValid() {
		return nil, fmt.Errorf("this machine has no address from which to reach %v", at.Addr())
	}
	if uri.Proto == stun.ProtoTypeUDP {
		socket, err := e.listen(source)
		if err != nil {
			return nil, err
		}
		return turnconn.Datagrams(socket, at), nil
	}
	conn, err := e.config.Guard.Dial(ctx, at.String(), false)
	if err != nil {
		return nil, err
	}
	if uri.Scheme == stun.SchemeTypeTURNS {
		if conn, err = e.config.Guard.Secure(ctx, conn, uri.Host); err != nil {
			return nil, err
		}
	}
	return turnconn.Stream(conn), nil
}

func (e *Endpoint) receiveRelayed(packet []byte, from netip.AddrPort) {
	for _, slot := range e.slots {
		if slot.relay && slot.reaches(from) {
			e.dispatch(route{slot, from}, packet)
		}
	}
}
