package main

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/gossip"
	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/cmd/demo-peer/internal/embedded"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/network"
)

// embedServer starts a server and puts it in the options, if they name no route.
func (o *options) embedServer(log *slog.Logger) (stop func(), err error) {
	if o.hasRoute() {
		return func() {}, nil
	}
	if o.RelayOnly && !slices.ContainsFunc(o.iceServers, ice.Server.IsRelay) {
		return nil, usagef("--relay-only needs TURN: give --ice turn:user:password@host, or a --server that offers it")
	}
	server, err := embedded.Start(o.Loopback, log)
	if err != nil {
		return nil, fmt.Errorf("embedded server: %w", err)
	}
	o.Server = server.URLs()
	return server.Close, nil
}

func (o *options) network() network.Config {
	return network.Config{Loopback: o.Loopback, AllowPublicPlaintext: o.AllowPlaintext}
}

// clientConfig returns what the flags say of a client, but for gossip.
func (o *options) clientConfig(log *slog.Logger) (config client.Config, err error) {
	config = client.Config{Servers: o.Server, Tokens: o.tokens, Network: o.network(), Logger: log, Key: identity.Generate()}
	config.ICE.Servers, config.ICE.RelayOnly = o.iceServers, o.RelayOnly
	o.apply(&config)
	if o.Key == "" {
		return config, nil
	}
	if config.Key, err = identity.Load(paste.Trim(o.Key)); err != nil {
		return config, fmt.Errorf("--key: %w (demo-peer keygen FILE makes one)", err)
	}
	return config, nil
}

// newClient makes a player on stack, or on the system's if that is nil.
func (o *options) newClient(ticket invite.Invite, stack network.Stack, log *slog.Logger) (player *client.Client, release func(), err error) {
	config, err := o.clientConfig(log)
	if err != nil {
		return nil, nil, err
	}
	config.Network.Stack = stack
	return o.startClient(config, ticket)
}

// startClient makes a player who can follow ticket.
func (o *options) startClient(config client.Config, ticket invite.Invite) (player *client.Client, release func(), err error) {
	closeNode, err := o.addGossip(&config, ticket)
	if err != nil {
		return nil, nil, err
	}
	if player, err = client.New(config); err != nil {
		closeNode()
		return nil, nil, err
	}
	return player, func() { _ = player.Close(); closeNode() }, nil
}

// addGossip gives config a gossip node if the flags ask for one, or if ticket leads through gossip.
func (o *options) addGossip(config *client.Config, ticket invite.Invite) (closeNode func(), err error) {
	if !o.wantsGossip() && len(ticket.Bootstrap) == 0 {
		return func() {}, nil
	}
	node, err := gossip.New(gossip.Config{
		Key: config.Key, Bootstrap: o.Bootstrap, LAN: o.LAN, Root: o.GossipRoot, Network: o.network(), Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	config.Gossip = node
	return func() { _ = node.Close() }, nil
}
