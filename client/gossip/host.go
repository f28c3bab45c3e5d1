package gossip

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	p2pnet "github.com/libp2p/go-libp2p/core/network"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/p2p/transport/websocket"
	p2prate "github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/quic-go/quic-go"

	"github.com/roomlink/roomlink/internal/netguard"
)

const (
	maxInbound        = 256
	maxCarrierInbound = 4096
	// maxPerAddress is far above libp2p's 8, since bots, and players behind one
	// NAT, share an address.
	maxPerAddress = 256
)

// ownHost is a libp2p host that a node made, with what must be closed after it.
type ownHost struct {
	host.Host
	quic *quicreuse.ConnManager
}

// newHost returns a host that does not listen yet, and does nothing unasked: it
// maps no ports, probes no reachability and dials only through gate.
func newHost(s *settings, gate *gate) (*ownHost, error) {
	key, err := crypto.UnmarshalEd25519PrivateKey(s.key.PrivateKey())
	if err != nil {
		return nil, err
	}
	resources, err := newResourceManager(s.carry)
	if err != nil {
		return nil, err
	}
	h := &ownHost{}
	h.Host, err = libp2p.New(
		libp2p.Identity(key),
		libp2p.UserAgent("roomlink"),
		libp2p.NoListenAddrs,
		libp2p.EnableRelay(),
		libp2p.ForceReachabilityPrivate(),
		libp2p.DisableIdentifyAddressDiscovery(),
		libp2p.DisableMetrics(),
		libp2p.ConnectionGater(gate),
		libp2p.MultiaddrResolver(noDNS{}),
		libp2p.ResourceManager(resources),
		// A player that a bootstrap node trimmed would only dial again.
		libp2p.ConnectionManager(connmgr.NullConnMgr{}),
		// Redialing a node that is down must not turn UDP or IPv6 off.
		libp2p.UDPBlackHoleSuccessCounter(nil),
		libp2p.IPv6BlackHoleSuccessCounter(nil),
		h.transports(s),
	)
	if err != nil {
		return nil, errors.Join(err, resources.Close())
	}
	return h, nil
}

func (h *ownHost) transports(s *settings) libp2p.Option {
	// With port reuse, a second node on a taken port would start without an error.
	tcpOptions := []any{tcp.DisableReuseport()}
	options := []libp2p.Option{libp2p.Transport(libp2pquic.NewTransport)}
	if s.virtual {
		tcpOptions = append(tcpOptions, tcp.WithDialerForAddr(func(ma.Multiaddr) (tcp.ContextDialer, error) { return s.guard.Stack(), nil }))
	} else {
		options = append(options, libp2p.Transport(websocket.New, websocket.WithTLSClientConfig(s.guard.TLSConfig(""))))
	}
	if s.virtual || s.guard.Confined() {
		options = append(options, libp2p.QUICReuse(func(reset quic.StatelessResetKey, token quic.TokenGeneratorKey) (_ *quicreuse.ConnManager, err error) {
			h.quic, err = quicreuse.NewConnManager(reset, token,
				quicreuse.OverrideListenUDP(func(network string, addr *net.UDPAddr) (net.PacketConn, error) {
					return listenUDP(s.guard, network, addr)
				}),
				// The system's routing table says nothing about these sockets.
				quicreuse.OverrideSourceIPSelector(func() (quicreuse.SourceIPSelector, error) { return nil, errors.ErrUnsupported }),
			)
			return h.quic, err
		}))
	}
	return libp2p.ChainOptions(append(options, libp2p.Transport(tcp.NewTCPTransport, tcpOptions...))...)
}

// listenUDP opens a socket for QUIC, which dials from a wildcard address.
func listenUDP(guard netguard.Guard, network string, addr *net.UDPAddr) (net.PacketConn, error) {
	if guard.Confined() && addr.IP.IsUnspecified() {
		addr = &net.UDPAddr{IP: net.IPv6loopback, Port: addr.Port}
		if network == "udp4" {
			addr.IP = net.IPv4(127, 0, 0, 1)
		}
	}
	conn, err := guard.Stack().ListenPacket(context.Background(), network, addr.String())
	if _, system := conn.(*net.UDPConn); system || err != nil {
		return conn, err
	}
	return unbuffered{conn}, nil
}

// unbuffered keeps quic-go from printing a warning about a socket whose buffers
// it cannot enlarge.
type unbuffered struct{ net.PacketConn }

func (unbuffered) SetReadBuffer(int) error  { return nil }
func (unbuffered) SetWriteBuffer(int) error { return nil }

func newResourceManager(carry bool) (p2pnet.ResourceManager, error) {
	inbound := rcmgr.LimitVal(maxInbound)
	if carry {
		inbound = maxCarrierInbound
	}
	limits := rcmgr.PartialLimitConfig{
		System:      rcmgr.ResourceLimits{ConnsInbound: inbound, StreamsInbound: 16 * inbound, Memory: rcmgr.LimitVal64(inbound) << 21},
		Transient:   rcmgr.ResourceLimits{ConnsInbound: inbound / 2, StreamsInbound: 4 * inbound},
		PeerDefault: rcmgr.ResourceLimits{ConnsInbound: 8, StreamsInbound: 2 * maxScopes, Memory: 64 << 20},
	}.Build(rcmgr.InfiniteLimits)
	newcomers := p2prate.Limit{RPS: 16, Burst: 2 * maxPerAddress}
	return rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(limits),
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: maxPerAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 56, ConnCount: maxPerAddress}},
		),
		rcmgr.WithConnRateLimiters(&p2prate.Limiter{SubnetRateLimiter: p2prate.SubnetLimiter{
			IPv4SubnetLimits: []p2prate.SubnetLimit{{PrefixLength: 32, Limit: newcomers}},
			IPv6SubnetLimits: []p2prate.SubnetLimit{{PrefixLength: 56, Limit: newcomers}},
			GracePeriod:      time.Minute,
		}}),
	)
}

// Close closes the host and its sockets.
func (h *ownHost) Close() error {
	err := h.Host.Close()
	if h.quic != nil {
		err = errors.Join(err, h.quic.Close())
	}
	return err
}
