// Package doctor finds out why players cannot connect. It tries each server,
// STUN server and relay that a client would use, and contacts nothing else.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/internal/credential"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/wire"
)

const defaultPatience = 5 * time.Second

// ErrNothingToCheck reports a configuration that names nobody to contact.
var ErrNothingToCheck = errors.New("there is nothing to check without a server, an ICE server or a gossip node")

// exam is one run.
type exam struct {
	config   client.Config
	guard    netguard.Guard
	patience time.Duration
	door     *credential.Door
}

// Run examines config's Servers, ICE.Servers and Gossip, under its Network
// rules. Each step waits for at most patience, where zero means 5 s. The error
// is about config or ctx; what is wrong with the network is in the report.
func Run(ctx context.Context, config client.Config, patience time.Duration) (Report, error) {
	if len(config.Servers)+len(config.ICE.Servers) == 0 && config.Gossip == nil {
		return Report{}, ErrNothingToCheck
	}
	validated, err := client.New(config)
	if err != nil {
		return Report{}, err
	}
	_ = validated.Close() // It has opened nothing.
	if config.Key == nil {
		config.Key = identity.Generate()
	}
	servers := make([]session.Server, len(config.Servers))
	for i, text := range config.Servers {
		servers[i], _ = session.ParseServer(text) // The client has accepted these, and the tokens.
	}
	keyring, _ := credential.NewKeyring(servers, config.Tokens, nil)
	door := keyring.Door(credential.DoorConfig{
		Ticket: func() (wire.Ticket, bool) { return wire.Ticket{}, false }, Changed: func() {},
		Network: config.Network, Log: slog.New(slog.DiscardHandler),
	})
	e := exam{config, netguard.New(config.Network), cmp.Or(patience, defaultPatience), door}

	var gossiping, asking sync.WaitGroup
	var gossip []Check
	if config.Gossip != nil {
		gossiping.Go(func() { gossip = []Check{e.checkGossip(ctx)} })
	}
	checks, offered := make([][]Check, len(config.Servers)), make([][]ice.Server, len(config.Servers))
	for i, server := range servers {
		asking.Go(func() { checks[i], offered[i] = e.checkServer(ctx, server) })
	}
	asking.Wait()
	report, err := e.checkPaths(ctx, slices.Concat(config.ICE.Servers, slices.Concat(offered...)))
	gossiping.Wait()
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return Report{}, err
	}
	report.Checks = slices.Concat(slices.Concat(checks...), report.Checks, gossip)
	return report, nil
}

func (e exam) checkGossip(ctx context.Context) Check {
	ctx, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	check := Check{Subject: "gossip", Name: Gossip}
	rooms, err := e.config.Gossip.Rooms(ctx)
	if err != nil {
		return check.failed(err, "Check the bootstrap address, its /p2p/ id and the topic root, and that the node is running.")
	}
	return check.passed(fmt.Sprintf("peers: %d, public rooms: %d", e.config.Gossip.Peers(), len(rooms)))
}
