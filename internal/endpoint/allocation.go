package endpoint

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/stun/v4"
	"github.com/pion/turn/v5"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/pionlog"
)

const (
	relayQueuePackets = 1024
	maxPermissions    = 1024
	// maxAwaitingPermission bounds the packets held for an address while the
	// server is asked to let it in.
	maxAwaitingPermission = 8
	turnFirstRetry        = 100 * time.Millisecond
	aliveTimeout          = 2 * time.Second
	releaseTimeout        = 100 * time.Millisecond
)

// allocation is one relayed address on one TURN server.
type allocation struct {
	addr    netip.AddrPort
	control net.PacketConn // to the server
	client  *turn.Client
	relayed net.PacketConn
	outbox  chan datagram
	used    atomic.Bool
	broken  chan struct{} // closed when control fails
	closed  chan struct{}
	workers sync.WaitGroup

	mu          sync.Mutex
	permissions map[netip.Addr]*permission
}

type datagram struct {
	packet []byte
	to     netip.AddrPort
}

type permission struct {
	granted  bool
	deniedAt time.Time
	awaiting []datagram
}

// allocate asks for an IPv4 address, which the most peers can reach, unless a
// server on IPv6 has none to give.
func (e *Endpoint) allocate(ctx context.Context, server ice.Server) (*allocation, error) {
	uri, err := stun.ParseURI(server.URL)
	if err != nil {
		return nil, err
	}
	addrs, err := e.config.Guard.Resolve(ctx, uri.Host, false)
	if err != nil {
		return nil, err
	}
	return netguard.Race(ctx, len(addrs), relayHeadStart, func(ctx context.Context, i int) (*allocation, error) {
		at := netip.AddrPortFrom(addrs[i], uint16(uri.Port))
		allocation, err := e.allocateAt(ctx, server, uri, at, turn.RequestedAddressFamilyIPv4)
		if err != nil && ctx.Err() == nil && at.Addr().Is6() {
			return e.allocateAt(ctx, server, uri, at, turn.RequestedAddressFamilyIPv6)
		}
		return allocation, err
	})
}

func (e *Endpoint) allocateAt(ctx context.Context, server ice.Server, uri *stun.URI, at netip.AddrPort, family turn.RequestedAddressFamily) (*allocation, error) {
	control, err := e.connect(ctx, uri, at)
	if err != nil {
		return nil, err
	}
	client, err := turn.NewClient(&turn.ClientConfig{
		TURNServerAddr: at.String(), Conn: control, Username: server.Username, Password: server.Credential,
		RTO: turnFirstRetry, RequestedAddressFamily: family,
		Net: noNetwork{}, LoggerFactory: pionlog.Factory(e.config.Log),
	})
	if err != nil {
		return nil, errors.Join(err, control.Close())
	}
	a := &allocation{
		control: control, client: client, outbox: make(chan datagram, relayQueuePackets),
		broken: make(chan struct{}), closed: make(chan struct{}), permissions: map[netip.Addr]*permission{},
	}
	a.workers.Go(func() { a.readControl(at, uri.Proto == stun.ProtoTypeUDP) })
	if a.relayed, err = client.AllocateWithContext(ctx); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	a.addr = addrPortOf(a.relayed.LocalAddr())
	i := slices.IndexFunc(e.slots, func(s *slot) bool { return s.relay && s.reaches(a.addr) })
	if i < 0 {
		return nil, errors.Join(errors.New("relayed address is of a family that this machine lacks"), a.Close())
	}
	a.workers.Go(a.writeRelayed)
	a.workers.Go(func() { a.readRelayed(e, e.slots[i]) })
	return a, nil
}

// connect opens the connection to a TURN server whose address has passed the guard.
func (e *Endpoint) connect(ctx context.Context, uri *stun.URI, at netip.AddrPort) (net.PacketConn, error) {
	if uri.Proto == stun.ProtoTypeUDP {
		e.gathering.Lock()
		i := slices.IndexFunc(e.local, func(addr netip.Addr) bool { return addr.Is4() == at.Addr().Is4() })
		local := e.local
		e.gathering.Unlock()
		if i < 0 {
			return nil, errors.New("this machine has no address of the server's family")
		}
		socket, err := e.listen(local[i])
		if err != nil {
			return nil, err
		}
		return socket, nil
	}
	conn, err := e.config.Guard.Dial(ctx, net.JoinHostPort(at.Addr().String(), strconv.Itoa(uri.Port)), false)
	if err != nil {
		return nil, err
	}
	if uri.Scheme == stun.SchemeTypeTURNS {
		secured := tls.Client(conn, e.config.Guard.TLSConfig(uri.Host))
		if err := secured.HandshakeContext(ctx); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		conn = secured
	}
	return turn.NewSTUNConn(conn), nil
}

// readControl stands in for turn.Client.Listen, which stops at the first stray packet.
func (a *allocation) readControl(server netip.AddrPort, overUDP bool) {
	defer close(a.broken)
	buffer := make([]byte, 2*maxDatagram)
	for {
		n, from, err := a.control.ReadFrom(buffer)
		if err != nil {
			return
		}
		if !overUDP || addrPortOf(from) == server {
			_, _ = a.client.HandleInbound(buffer[:min(n, len(buffer))], from)
		}
	}
}

func (a *allocation) readRelayed(e *Endpoint, slot *slot) {
	buffer := make([]byte, 2*maxDatagram)
	for {
		n, from, err := a.relayed.ReadFrom(buffer)
		if err != nil {
			return
		}
		e.dispatch(route{slot, addrPortOf(from)}, buffer[:n])
	}
}

// send never blocks: a write can wait on the server or on TCP, and pion's
// agent must not.
func (a *allocation) send(packet []byte, to netip.AddrPort) {
	// A relay on a public address cannot reach a private one.
	if to.Addr().Is4() != a.addr.Addr().Is4() || netguard.Classify(to.Addr()) < netguard.Classify(a.addr.Addr()) {
		return
	}
	a.used.Store(true)
	select {
	case a.outbox <- datagram{bytes.Clone(packet), to}:
	default:
	}
}

func (a *allocation) writeRelayed() {
	for {
		select {
		case <-a.closed:
			return
		case next := <-a.outbox:
			if a.permitted(next) {
				_ = a.write(next)
			}
		}
	}
}

func (a *allocation) write(d datagram) error {
	_, err := a.relayed.WriteTo(d.packet, net.UDPAddrFromAddrPort(d.to))
	return err
}

// permitted reports whether d can be written without waiting. If not, it has
// d written once the server agrees.
func (a *allocation) permitted(d datagram) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.permissions[d.to.Addr()]
	switch {
	case p == nil && len(a.permissions) < maxPermissions, p != nil && !p.deniedAt.IsZero() && time.Since(p.deniedAt) > aliveTimeout:
		p = &permission{}
		a.permissions[d.to.Addr()] = p
		a.workers.Go(func() { a.askPermission(p, d) })
	case p == nil:
	case p.granted:
		return true
	case len(p.awaiting) < maxAwaitingPermission:
		p.awaiting = append(p.awaiting, d)
	}
	return false
}

func (a *allocation) askPermission(p *permission, first datagram) {
	err := a.write(first) // pion asks as part of the first write.
	a.mu.Lock()
	awaiting := p.awaiting
	if p.awaiting, p.granted = nil, err == nil; err != nil {
		p.deniedAt, awaiting = time.Now(), nil
	}
	a.mu.Unlock()
	for _, d := range awaiting {
		_ = a.write(d)
	}
}

// alive asks the server whether it still honours the allocation.
func (a *allocation) alive(ctx context.Context) bool {
	peer := a.addr
	a.mu.Lock()
	for addr, p := range a.permissions {
		if p.granted {
			peer = netip.AddrPortFrom(addr, peer.Port())
		}
	}
	a.mu.Unlock()
	answer := make(chan error, 1)
	a.workers.Go(func() {
		// A stale nonce fails the first request, and is replaced by doing so.
		err := a.client.CreatePermission(net.UDPAddrFromAddrPort(peer))
		if err != nil {
			err = a.client.CreatePermission(net.UDPAddrFromAddrPort(peer))
		}
		answer <- err
	})
	select {
	case err := <-answer:
		return err == nil
	case <-time.After(aliveTimeout):
	case <-ctx.Done():
	}
	return false
}

// Close tells the server to release the allocation, without waiting for its answer.
func (a *allocation) Close() error {
	close(a.closed)
	_ = a.control.SetWriteDeadline(time.Now().Add(releaseTimeout))
	if a.relayed != nil {
		_ = a.relayed.Close()
	}
	_ = a.control.Close() // First, so that no new transaction can start.
	a.client.Close()
	a.workers.Wait()
	return nil
}
