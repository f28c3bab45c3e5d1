package main

import (
	"context"
	"errors"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/roomlink/roomlink/client/gossip"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
)

type gossipFlags struct {
	Listen    []string `help:"Also be a gossip bootstrap node here, as in /ip4/0.0.0.0/tcp/4001. Repeatable." placeholder:"MULTIADDR"`
	Root      string   `help:"Topic root of the gossip network (/roomlink)." placeholder:"ROOT"`
	Key       string   `help:"Key file, created if absent, that keeps the gossip address the same across restarts." placeholder:"FILE"`
	Bootstrap []string `help:"Another bootstrap node to stay connected to. Repeatable." placeholder:"MULTIADDR"`
}

// gossipSettings is zero without --gossip-listen.
type gossipSettings struct {
	node    gossip.Config
	keyFile string
}

func (e *environment) gossip(given gossipFlags) gossipSettings {
	root, keyFile := paste.Trim(given.Root), paste.Trim(given.Key)
	if len(given.Listen) == 0 {
		if root != "" || keyFile != "" || len(given.Bootstrap) > 0 {
			e.fail(errors.New("--gossip-root, --gossip-key and --gossip-bootstrap need --gossip-listen"))
		}
		return gossipSettings{}
	}
	node := gossip.Config{Carry: true, Listen: given.Listen, Bootstrap: given.Bootstrap, Root: root}
	node.Network.Loopback = true
	for _, text := range given.Listen {
		addr, err := ma.NewMultiaddr(paste.Trim(text))
		if err != nil || !manet.IsThinWaist(addr) {
			e.reject("--gossip-listen", text, "a multiaddr, such as /ip4/0.0.0.0/tcp/4001 or /ip4/0.0.0.0/udp/4001/quic-v1")
		} else if !manet.IsIPLoopback(addr) {
			node.Network.Loopback = false
		}
	}
	for _, text := range given.Bootstrap {
		if _, err := peer.AddrInfoFromString(paste.Trim(text)); err != nil {
			e.reject("--gossip-bootstrap", text, "a multiaddr that ends in /p2p/<peer id>, as in that node's ready line")
		}
	}
	if _, err := wire.ParseRoot(root); root != "" && err != nil {
		e.reject("--gossip-root", root, "a name such as /my-game or /open4wd/<chain id>")
	}
	return gossipSettings{node, keyFile}
}

func startGossip(_ context.Context, p *process) (service, error) {
	config := p.gossip.node
	if len(config.Listen) == 0 {
		return idle, nil
	}
	config.Logger = p.server.Logger
	var err error
	if p.gossip.keyFile == "" {
		config.Logger.Info("the gossip address changes at each start, unless --gossip-key names a file")
	} else if config.Key, err = identity.LoadOrCreate(p.gossip.keyFile); err != nil {
		return nil, err
	}
	node, err := gossip.New(config)
	if err != nil {
		return nil, err
	}
	p.line.Gossip = node.ListenAddrs()
	return func(ctx context.Context) error {
		<-ctx.Done()
		return node.Close()
	}, nil
}
