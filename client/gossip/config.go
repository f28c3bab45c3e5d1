package gossip

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

// Config describes a Node. Multiaddrs may have spaces and quotes around them.
type Config struct {
	// Key is the player's key. Nil means Host's key, or else a fresh one.
	Key *identity.Key
	// Listen holds the multiaddrs to listen on, such as "/ip4/0.0.0.0/tcp/4001",
	// "/ip4/0.0.0.0/udp/4001/quic-v1" and "/ip4/0.0.0.0/tcp/4002/ws". Without
	// any, a node that has Bootstrap or Relays only dials out, unless LAN or
	// Carry is set. Every other node listens on free TCP and QUIC ports.
	Listen []string
	// Bootstrap holds the multiaddrs of nodes to stay connected to, each ending
	// in "/p2p/<peer id>". There are no built-in ones.
	Bootstrap []string
	// Relays holds circuit relays, in the same form. The node keeps a
	// reservation with each, so that others reach it through them.
	Relays []string
	// Root names the network. Empty means "/roomlink". "/open4wd/<chain id>"
	// shares the network of open-4wd.
	Root string
	// LAN finds nodes on the local network by mDNS, and lets them find this one.
	LAN bool
	// Carry makes this a bootstrap node, which forwards the signals of rooms that
	// it is not in.
	Carry bool
	// Host is a libp2p host that the game already has, with an Ed25519 key and no
	// pubsub of its own. The node guards the addresses that it gives to Host,
	// leaves its listeners and limits alone, and does not close it.
	Host host.Host
	// Network guards every dial. On a Stack other than the system's, the node
	// listens on QUIC and dials QUIC and TCP.
	Network network.Config
	// Logger is told about connections and refused messages. Nil discards.
	Logger *slog.Logger
}

// settings is a Config that has been checked.
type settings struct {
	key               *identity.Key
	root              wire.Root
	listen            []ma.Multiaddr
	bootstrap, relays []peer.AddrInfo
	lan, carry        bool
	borrowed          bool // The host is the game's.
	virtual           bool // The stack is not the system's.
	guard             netguard.Guard
	log               *slog.Logger
}

func (c Config) check() (settings, error) {
	s := settings{
		root: wire.DefaultRoot, lan: c.LAN, carry: c.Carry, borrowed: c.Host != nil,
		guard: netguard.New(c.Network), log: cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
	}
	s.virtual = reflect.TypeOf(s.guard.Stack()) != reflect.TypeOf(network.System())
	var err error
	if root := paste.Trim(c.Root); root != "" {
		if s.root, err = wire.ParseRoot(root); err != nil {
			return s, fmt.Errorf("root %q: %w", root, err)
		}
	}
	if c.LAN && (s.virtual || c.Network.Loopback) {
		return s, errors.New("LAN discovery needs the system's network, beyond loopback")
	}
	if s.key, err = c.key(); err != nil {
		return s, err
	}
	if s.bootstrap, err = s.checkPeers(c.Bootstrap); err != nil {
		return s, fmt.Errorf("bootstrap: %w", err)
	}
	if s.relays, err = s.checkPeers(c.Relays); err != nil {
		return s, fmt.Errorf("relay: %w", err)
	}
	if s.listen, err = s.checkListen(c.Listen); err != nil {
		return s, fmt.Errorf("listen: %w", err)
	}
	return s, nil
}

func (c Config) key() (*identity.Key, error) {
	switch {
	case c.Host == nil && c.Key == nil:
		return identity.Generate(), nil
	case c.Host == nil:
		return c.Key, nil
	case slices.Contains(c.Host.Mux().Protocols(), pubsub.GossipSubID_v11):
		return nil, errors.New("the libp2p host already runs GossipSub, and can run only one: leave Host nil")
	}
	private, ok := c.Host.Peerstore().PrivKey(c.Host.ID()).(*crypto.Ed25519PrivateKey)
	if !ok {
		return nil, errors.New("the libp2p host needs an Ed25519 key")
	}
	raw, err := private.Raw()
	if err != nil {
		return nil, err
	}
	key := identity.FromSeed([ed25519.SeedSize]byte(raw))
	if c.Key != nil && c.Key.ID() != key.ID() {
		return nil, errors.New("the libp2p host has another key than Key")
	}
	return key, nil
}

// checkPeers also refuses at once what the guard would refuse at every dial.
func (s *settings) checkPeers(texts []string) ([]peer.AddrInfo, error) {
	peers, err := parsePeers(texts)
	for _, info := range peers {
		for _, addr := range info.Addrs {
			if ip, ok := ipOf(addr); ok && err == nil {
				err = s.guard.Check(ip, false)
			}
		}
	}
	return peers, err
}

func (s *settings) checkListen(texts []string) ([]ma.Multiaddr, error) {
	if s.borrowed && len(texts) > 0 {
		return nil, errors.New("a node on the game's libp2p host uses that host's listeners")
	}
	var addrs []ma.Multiaddr
	for _, text := range texts {
		addr, err := parseAddr(text)
		if err != nil {
			return nil, err
		}
		switch ip, ok := ipOf(addr); {
		case !ok:
			return nil, fmt.Errorf("%w %q: it must start with /ip4 or /ip6", ErrInvalidAddress, addr)
		case s.guard.Confined() && !ip.IsLoopback():
			return nil, fmt.Errorf("%w: %s is not on loopback, to which this node is confined", network.ErrForbidden, addr)
		case s.virtual && !has(addr, ma.P_QUIC_V1):
			return nil, fmt.Errorf("%w %q: only QUIC can listen on this network stack", ErrInvalidAddress, addr)
		}
		addrs = append(addrs, addr)
	}
	return addrs, nil
}
