// Package relay is a STUN and TURN server for the tokens of package server.
//
// Anyone can make a key and get a token, so it limits allocations and bandwidth
// by address as well as by peer, and relays only to public addresses and to its
// own relay ports.
package relay

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pion/stun/v4"
	"github.com/pion/turn/v5"

	"github.com/roomlink/roomlink/internal/pionlog"
	"github.com/roomlink/roomlink/server/internal/turnauth"
)

const realm = "roomlink"

// Server is a running relay. It is safe for concurrent use.
type Server struct {
	config Config
	bound  netip.AddrPort // of config.Packets
	policy policy
	pion   *turn.Server

	bytes, throttled atomic.Uint64

	mu          sync.RWMutex
	closed      bool
	draining    bool
	banned      func(netip.Addr) bool    // nil before Ban
	ports       map[netip.AddrPort]*port // by public address
	byClient    map[client]*port
	peers       ledger[string]
	addresses   ledger[netip.Prefix]
	connections ledger[netip.Prefix]
	streams     map[*stream]struct{}
}

// client is the far end of a connection to the relay.
type client struct {
	network string
	addr    netip.AddrPort
}

func clientAt(addr net.Addr) client { return client{addr.Network(), addrPortOf(addr)} }

// Start serves on config's sockets. It closes them when it fails, or on Close.
func Start(config Config) (*Server, error) {
	s, err := start(config)
	if err != nil {
		if config.Packets != nil {
			_ = config.Packets.Close()
		}
		for _, listener := range config.Streams {
			_ = listener.Close()
		}
	}
	return s, err
}

func start(config Config) (*Server, error) {
	config, err := config.resolve()
	if err != nil {
		return nil, err
	}
	s := &Server{
		config: config, bound: addrPortOf(config.Packets.LocalAddr()),
		ports: map[netip.AddrPort]*port{}, byClient: map[client]*port{}, streams: map[*stream]struct{}{},
		peers:       newLedger[string](config.PerPeer, config.Bandwidth),
		addresses:   newLedger[netip.Prefix](config.PerAddress, peersPerAddress*config.Bandwidth),
		connections: newLedger[netip.Prefix](config.PerAddress, 0),
	}
	own, broadcasts, err := machineAddrs(config.Stack)
	if err != nil {
		return nil, fmt.Errorf("relay: list network interfaces: %w", err)
	}
	if s.config.PublicAddrs, err = publicAddrs(config.PublicAddrs, s.bound.Addr(), own); err != nil {
		return nil, err
	}
	s.policy = policy{own: append(own, s.config.PublicAddrs...), broadcasts: broadcasts, listening: s.bound.Port(), allowed: slices.Clone(config.AllowPeers)}

	settings := turn.ServerConfig{
		Realm: realm, LoggerFactory: pionlog.Factory(config.Logger), AuthHandler: s.authenticate, QuotaHandler: s.hasQuota,
		EventHandler: turn.EventHandler{OnAllocationCreated: s.onAllocated},
		PacketConnConfigs: []turn.PacketConnConfig{{
			PacketConn: steadyPackets{config.Packets}, RelayAddressGenerator: portOpener{s}, PermissionHandler: s.permits,
		}},
	}
	for _, listener := range config.Streams {
		settings.ListenerConfigs = append(settings.ListenerConfigs, turn.ListenerConfig{
			Listener: streamListener{listener, s}, RelayAddressGenerator: portOpener{s}, PermissionHandler: s.permits,
		})
	}
	if s.pion, err = turn.NewServer(settings); err != nil {
		return nil, fmt.Errorf("relay: %w", err)
	}
	return s, nil
}

// PublicAddrs returns the addresses that allocations are given, IPv4 first.
func (s *Server) PublicAddrs() []netip.Addr { return slices.Clone(s.config.PublicAddrs) }

// allocations counts the relay ports in use.
func (s *Server) allocations() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.ports)
}

// Close ends every allocation, and returns when every socket is closed.
func (s *Server) Close() error {
	s.mu.Lock()
	var sockets []io.Closer
	for stream := range s.streams {
		sockets = append(sockets, stream)
	}
	for _, port := range s.ports {
		sockets = append(sockets, port)
	}
	again := s.closed
	s.closed = true
	s.mu.Unlock()
	if again {
		return nil
	}
	err := s.pion.Close()
	var closing sync.WaitGroup // A TLS close can wait on its client.
	for _, socket := range sockets {
		closing.Go(func() { _ = socket.Close() })
	}
	closing.Wait()
	return err
}

// authenticate checks expiry on Allocate only, as coturn does. Browsers cannot
// change an allocation's credentials, and a game outlasts its token.
func (s *Server) authenticate(request *turn.RequestAttributes) (userID string, key []byte, ok bool) {
	peer, expires, ok := turnauth.ParseUsername(request.Username)
	if !ok || request.Method == stun.MethodAllocate && s.config.Stack.Now().After(expires) {
		return "", nil, false
	}
	key = turn.GenerateAuthKey(request.Username, realm, turnauth.Credential(s.config.Secret, request.Username))
	return holder{peer, subscriberOf(request.SrcAddr)}.String(), key, true
}

func (s *Server) onAllocated(from, _ net.Addr, _, _, _ string, relayed net.Addr, _ int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.ports[addrPortOf(relayed)]; p != nil {
		p.client = clientAt(from)
		s.byClient[p.client] = p
	}
}

func (s *Server) portOf(from net.Addr) *port {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byClient[clientAt(from)]
}

// permits judges a permission, which covers a whole address. Each packet's port
// is judged as it passes.
func (s *Server) permits(from net.Addr, peerIP net.IP) bool {
	peer, _ := netip.AddrFromSlice(peerIP)
	peer = peer.Unmap()
	p := s.portOf(from)
	return p != nil && p.permissions.Allow() && (peer == p.public.Addr() || s.policy.allows(netip.AddrPortFrom(peer, 0)))
}

func addrPortOf(addr net.Addr) netip.AddrPort {
	convertible, ok := addr.(interface{ AddrPort() netip.AddrPort })
	if !ok {
		return netip.AddrPort{}
	}
	converted := convertible.AddrPort()
	return netip.AddrPortFrom(converted.Addr().Unmap(), converted.Port())
}
