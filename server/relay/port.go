package relay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pion/turn/v5"
	"golang.org/x/time/rate"

	"github.com/roomlink/roomlink/internal/portrange"
)

const (
	// Permissions last five minutes, so this rate bounds pion's tables. It is
	// several times what a member of a full mesh asks for.
	permissionRate  = 8
	permissionBurst = 1024
	// packetOverhead is charged for each packet's IP and UDP headers.
	packetOverhead = 48
)

var errOnlyUDP = errors.New("only UDP is relayed")

// portOpener is pion's RelayAddressGenerator.
type portOpener struct{ server *Server }

func (portOpener) Validate() error { return nil }

func (portOpener) AllocateListener(turn.AllocateListenerConfig) (net.Listener, net.Addr, error) {
	return nil, nil, errOnlyUDP
}

func (portOpener) AllocateConn(turn.AllocateConnConfig) (net.Conn, error) { return nil, errOnlyUDP }

func (o portOpener) AllocatePacketConn(request turn.AllocateListenerConfig) (net.PacketConn, net.Addr, error) {
	h, err := parseHolder(request.UserID)
	if err != nil {
		return nil, nil, err
	}
	p, err := o.server.openPort(h, request.Network == "udp4")
	if err != nil {
		o.server.config.Logger.Debug("allocation refused", "address", h.address, "err", err)
		return nil, nil, err
	}
	return p, net.UDPAddrFromAddrPort(p.public), nil
}

// port is one allocation's socket, under the policy and its holder's caps.
type port struct {
	net.PacketConn
	acquaintances
	server *Server
	holder holder
	client client // guarded by server.mu
	public netip.AddrPort
	// inside is where relay ports reach each other. A cloud's NAT may not turn
	// packets for the public address around.
	inside netip.Addr

	peerBytes, addressBytes, permissions *rate.Limiter
	closing                              sync.Once
}

// localAddrs returns what a port binds, and where this machine reaches it.
func (s *Server) localAddrs(ipv4 bool) (bind, inside netip.Addr) {
	switch bound := s.bound.Addr(); {
	case !bound.IsUnspecified():
		return bound, bound
	case ipv4:
		return netip.IPv4Unspecified(), netip.AddrFrom4([4]byte{127, 0, 0, 1})
	default:
		return netip.IPv6Unspecified(), netip.IPv6Loopback()
	}
}

func (s *Server) openPort(h holder, ipv4 bool) (*port, error) {
	i := slices.IndexFunc(s.config.PublicAddrs, func(addr netip.Addr) bool { return addr.Is4() == ipv4 })
	if i < 0 {
		return nil, errors.New("no public address of that IP version")
	}
	bind, inside := s.localAddrs(ipv4)
	conn, err := portrange.Listen(context.Background(), s.config.Stack, bind, s.config.PortMin, s.config.PortMax)
	if err != nil {
		return nil, err
	}
	p := &port{
		PacketConn: steadyPackets{conn}, server: s, holder: h, inside: inside,
		public:      netip.AddrPortFrom(s.config.PublicAddrs[i], addrPortOf(conn.LocalAddr()).Port()),
		permissions: rate.NewLimiter(permissionRate, permissionBurst), acquaintances: newAcquaintances(),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || !s.hasRoomFor(h) { // Another listener may have taken the last place.
		return nil, errors.Join(fmt.Errorf("no place for %v", h.address), conn.Close())
	}
	p.peerBytes, p.addressBytes = s.peers.take(h.peer), s.addresses.take(h.address)
	s.ports[p.public] = p
	return p, nil
}

func (p *port) Close() (err error) {
	p.closing.Do(func() {
		s := p.server
		s.mu.Lock()
		delete(s.ports, p.public)
		if s.byClient[p.client] == p {
			delete(s.byClient, p.client)
		}
		s.peers.release(p.holder.peer)
		s.addresses.release(p.holder.address)
		s.mu.Unlock()
		err = p.PacketConn.Close()
	})
	return err
}

func (s *Server) isRelayPort(public netip.AddrPort) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.ports[public] != nil
}

func (p *port) affords(size int) bool {
	now := time.Now()
	if !p.peerBytes.AllowN(now, size+packetOverhead) || !p.addressBytes.AllowN(now, size+packetOverhead) {
		p.server.throttled.Add(1)
		return false
	}
	p.server.bytes.Add(uint64(size))
	return true
}

// affordsFrom charges an arriving packet to the holder only if it knows the sender.
func (p *port) affordsFrom(sender netip.AddrPort, size int) bool {
	if p.known.Contains(sender) {
		return p.affords(size)
	}
	return p.strangers.AllowN(time.Now(), size+packetOverhead)
}

// WriteTo drops in silence what may not be sent, as a router does.
func (p *port) WriteTo(packet []byte, to net.Addr) (int, error) {
	peer := addrPortOf(to)
	sibling := peer.Addr() == p.public.Addr() && p.server.isRelayPort(peer)
	if allowed := sibling || p.server.policy.allows(peer); !allowed || !p.affords(len(packet)) {
		return len(packet), nil
	}
	p.known.Add(peer, struct{}{})
	if sibling {
		to = net.UDPAddrFromAddrPort(netip.AddrPortFrom(p.inside, peer.Port()))
	}
	return p.PacketConn.WriteTo(packet, to)
}

func (p *port) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for {
		n, from, err := p.PacketConn.ReadFrom(buffer)
		if err != nil {
			return 0, nil, err
		}
		peer := addrPortOf(from)
		public := netip.AddrPortFrom(p.public.Addr(), peer.Port())
		sibling := peer.Addr() == p.inside && p.server.isRelayPort(public)
		if sibling {
			from = net.UDPAddrFromAddrPort(public)
		}
		if allowed := sibling || p.server.policy.allows(peer); allowed && p.affordsFrom(addrPortOf(from), n) {
			return n, from, nil
		}
	}
}
