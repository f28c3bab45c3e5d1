package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/gossip"
	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/cmd/demo-peer/internal/embedded"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

// options are the flags that every command takes.
type options struct {
	Server         []string `group:"Network" help:"Signaling server, as wss://host. Repeatable, in order of preference." placeholder:"URL"`
	Token          string   `group:"Network" help:"Host token for the first --server, if that is private. $ROOMLINK_TOKEN stays out of the process list, and goes to the first of $ROOMLINK_SERVER only." placeholder:"TOKEN" env:"-"`
	Bootstrap      []string `group:"Network" help:"Gossip bootstrap node. Repeatable." placeholder:"MULTIADDR"`
	LAN            bool     `group:"Network" help:"Find gossip nodes on the local network, by mDNS."`
	GossipRoot     string   `group:"Network" help:"Topic root of the gossip network, if not /roomlink." placeholder:"ROOT"`
	ICE            []string `group:"Network" help:"stun:host or turn:user:password@host. Repeatable." placeholder:"URL"`
	RelayOnly      bool     `group:"Network" help:"Hide this machine's address behind TURN."`
	Loopback       bool     `group:"Network" help:"Listen, gather and dial on loopback only."`
	AllowPlaintext bool     `group:"Network" help:"Permit ws:// to a public address."`

	Key     string        `help:"Identity made by keygen. Without it, a fresh one." placeholder:"FILE"`
	For     time.Duration `help:"Leave after this long in the room." placeholder:"DURATION"`
	Timeout time.Duration `help:"Give up connecting after this long (10s)." default:"10s" placeholder:"DURATION"`
	JSON    bool          `help:"Print one JSON object a line."`
	Verbose bool          `help:"Log connection details to standard error." short:"v"`

	tokens map[string]string // By server. Set by check.
}

// check refuses values that are wrong whatever the command.
func (o *options) check() error {
	switch {
	case o.For < 0:
		return errors.New("--for must not be negative")
	case o.Timeout <= 0:
		return errors.New("--timeout must be more than zero")
	case o.LAN && o.Loopback:
		return errors.New("--lan and --loopback rule each other out")
	}
	if root := paste.Trim(o.GossipRoot); root != "" {
		if _, err := wire.ParseRoot(root); err != nil {
			return fmt.Errorf("--gossip-root is %q: want a name such as /my-game", root)
		}
	}
	for _, text := range o.Server {
		if _, err := session.ParseServer(text); err != nil {
			return fmt.Errorf("--server: %w", err)
		}
	}
	if _, err := o.iceServers(); err != nil {
		return err
	}
	return o.bindToken()
}

// bindToken decides which server the token is for. One from the environment never
// follows --server, which may be part of a line that a stranger wrote.
func (o *options) bindToken() error {
	const tokenVariable, serverVariable = envPrefix + "_TOKEN", envPrefix + "_SERVER"
	token, servers := os.Getenv(tokenVariable), kong.SplitEscaped(os.Getenv(serverVariable), ',')
	switch {
	case o.Token != "" && len(o.Server) == 0:
		return errors.New("--token needs the --server that it is for")
	case o.Token != "":
		o.tokens = map[string]string{o.Server[0]: o.Token}
	case token == "" || len(o.Server) == 0:
	case len(servers) == 0:
		return fmt.Errorf("%s does not say which server it is for, so it was not sent: set %s to the server that issued it, or unset it", tokenVariable, serverVariable)
	default:
		if _, err := session.ParseServer(servers[0]); err != nil {
			return fmt.Errorf("%s: %w", serverVariable, err)
		}
		o.tokens = map[string]string{servers[0]: token}
	}
	return nil
}

func (o *options) network() network.Config {
	return network.Config{Loopback: o.Loopback, AllowPublicPlaintext: o.AllowPlaintext}
}

func (o *options) iceServers() ([]ice.Server, error) {
	servers := make([]ice.Server, len(o.ICE))
	for i, text := range o.ICE {
		var err error
		if servers[i], err = ice.ParseServer(text); err != nil {
			return nil, fmt.Errorf("--ice: %w", err)
		}
	}
	return servers, nil
}

func (o *options) wantsGossip() bool { return len(o.Bootstrap) > 0 || o.LAN }

// hasRoute reports whether the flags name a server or a bootstrap node.
func (o *options) hasRoute() bool { return len(o.Server)+len(o.Bootstrap) > 0 }

// embedServer starts a server and puts it in the options, if they name no route.
func (o *options) embedServer(log *slog.Logger) (stop func(), err error) {
	if o.hasRoute() {
		return func() {}, nil
	}
	if servers, _ := o.iceServers(); o.RelayOnly && !slices.ContainsFunc(servers, ice.Server.IsRelay) {
		return nil, usagef("--relay-only needs TURN: give --ice turn:user:password@host, or a --server that offers it")
	}
	server, err := embedded.Start(o.Loopback, log)
	if err != nil {
		return nil, fmt.Errorf("embedded server: %w", err)
	}
	o.Server = server.URLs()
	return server.Close, nil
}

// clientConfig returns what the flags say of a client, but for gossip.
func (o *options) clientConfig(log *slog.Logger) (config client.Config, err error) {
	config = client.Config{Servers: o.Server, Tokens: o.tokens, Network: o.network(), Logger: log, Key: identity.Generate()}
	config.ICE.RelayOnly = o.RelayOnly
	if config.ICE.Servers, err = o.iceServers(); err != nil || o.Key == "" {
		return config, err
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

// startClient adds a gossip node if the flags ask for one, or if ticket leads through gossip.
func (o *options) startClient(config client.Config, ticket invite.Invite) (player *client.Client, release func(), err error) {
	closeNode := func() {}
	if o.wantsGossip() || len(ticket.Bootstrap) > 0 {
		node, err := gossip.New(gossip.Config{
			Key: config.Key, Bootstrap: o.Bootstrap, LAN: o.LAN, Root: paste.Trim(o.GossipRoot), Network: o.network(), Logger: config.Logger,
		})
		if err != nil {
			return nil, nil, err
		}
		config.Gossip, closeNode = node, func() { _ = node.Close() }
	}
	if player, err = client.New(config); err != nil {
		closeNode()
		return nil, nil, err
	}
	return player, func() { _ = player.Close(); closeNode() }, nil
}
