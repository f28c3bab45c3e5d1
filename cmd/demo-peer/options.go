package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/alecthomas/kong"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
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

	gameFlags

	Key     string        `help:"Identity made by keygen. Without it, a fresh one." placeholder:"FILE"`
	For     time.Duration `help:"Leave after this long in the room." type:"positive" placeholder:"DURATION"`
	Timeout time.Duration `help:"Give up connecting after this long (10s)." type:"positive" default:"10s" placeholder:"DURATION"`
	JSON    bool          `help:"Print one JSON object a line."`
	Verbose bool          `help:"Log connection details to standard error." short:"v"`

	// These are set by settle.
	iceServers []ice.Server
	tokens     map[string]string // by server
}

// settle parses the values, and refuses those that are wrong whatever the command.
func (o *options) settle() error {
	if o.LAN && o.Loopback {
		return errors.New("--lan and --loopback rule each other out")
	}
	if o.GossipRoot = paste.Trim(o.GossipRoot); o.GossipRoot != "" {
		if _, err := wire.ParseRoot(o.GossipRoot); err != nil {
			return fmt.Errorf("--gossip-root is %q: want a name such as /my-game", o.GossipRoot)
		}
	}
	for _, text := range o.Server {
		if _, err := session.ParseServer(text); err != nil {
			return fmt.Errorf("--server: %w", err)
		}
	}
	for _, text := range o.ICE {
		server, err := ice.ParseServer(text)
		if err != nil {
			return fmt.Errorf("--ice: %w", err)
		}
		o.iceServers = append(o.iceServers, server)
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

func (o *options) wantsGossip() bool { return len(o.Bootstrap) > 0 || o.LAN }

// hasRoute reports whether the flags name a server or a bootstrap node.
func (o *options) hasRoute() bool { return len(o.Server)+len(o.Bootstrap) > 0 }
