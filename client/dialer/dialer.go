// Package dialer finds a room, and finds it again when signaling breaks.
//
// It races the player's servers, in order and 250 ms apart, together with
// gossip. A host keeps the first server that registers it. A joiner leaves any
// server that lacks the host, and counts the room as found only when its owner
// calls [Dialer.Found], having heard from the host.
//
// When the server is lost, the race runs again: at once, then after about 1, 2
// and 4 s. A host goes on for as long as it is open. A joiner then rests until
// [Dialer.Wake].
//
// A program that drives pion itself reads [Dialer.Events]. As a joiner, it sends
// its offer at each [Contact], and calls Found when the answer is [Received]. As
// a host, it answers the offers that it receives.
package dialer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/network"
)

// Config describes one peer's part in one room.
type Config struct {
	// Key and Scope are required, and are session.Config's.
	Key   *identity.Key
	Scope session.Scope
	// Host is Key's own id to host the room, another's to join that host, or
	// empty to join whoever hosts an open room. In a match, where nobody is
	// sought, every peer gives its own.
	Host identity.PeerID
	// Returning says that this peer, though it is Host, seeks whoever succeeded it.
	Returning bool
	// Open says that newcomers take the roster's first peer for the host. An
	// empty Host implies it.
	Open bool
	// Servers are tried in this order. A URL that is repeated keeps its first
	// place and its last query, so an invite's copy does not cost a token.
	Servers []session.Server
	// Gossip, if set, runs beside the servers. Bootstrap adds peers for this room alone.
	Gossip    Gossip
	Bootstrap []string
	// Network says which addresses may be dialed, and on which stack.
	Network network.Config
	// Accept is session.Config's. Until the room is found, only a supposed
	// host's signals pass, whatever it says.
	Accept func(signer identity.PeerID) bool
	// Opening, if set, returns a message that goes to Host with each
	// registration until the room is found. It is called from other goroutines.
	Opening func() *session.Message
	// Dial, if set, stands in for session.Dial, as to add a credential. Chosen is
	// as in Event. It is called from other goroutines.
	Dial func(ctx context.Context, config session.DialConfig, chosen bool) (*session.WebSocket, error)
}

// Dialer keeps one peer's signaling in one room alive. It is safe for
// concurrent use.
type Dialer struct {
	session  *session.Session
	events   chan Event
	commands chan func(*driver)
	outcomes atomic.Pointer[[]Outcome]
	life     context.Context
	end      context.CancelFunc
	workers  sync.WaitGroup
}

// Start begins the race and returns without waiting for it.
func Start(config Config) (*Dialer, error) {
	if len(config.Servers) == 0 && config.Gossip == nil {
		return nil, ErrNoRoute
	}
	signaling, err := session.New(session.Config{Key: config.Key, Scope: config.Scope, Accept: config.Accept})
	if err != nil {
		return nil, err
	}
	topic, err := joinGossip(config, signaling)
	if err != nil {
		return nil, err
	}
	d := &Dialer{session: signaling, events: make(chan Event), commands: make(chan func(*driver))}
	d.life, d.end = context.WithCancel(context.Background())
	driver := &driver{Dialer: d, config: config, topic: topic, dialed: make(chan dialResult), search: search{
		self:      config.Key.ID(),
		host:      config.Host,
		returning: config.Returning,
		open:      config.Open || config.Host == "",
		hasGossip: config.Gossip != nil,
		chance:    rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
		settled:   noRoute,
	}}
	driver.begin(time.Now())
	d.workers.Go(driver.run)
	return d, nil
}

// joinGossip returns the room's topic, attached to signaling, or nil without gossip.
func joinGossip(config Config, signaling *session.Session) (Topic, error) {
	if config.Gossip == nil {
		return nil, nil
	}
	if config.Gossip.Key().ID() != config.Key.ID() {
		return nil, errors.New("dialer: the gossip node must use the player's key")
	}
	topic, err := config.Gossip.Join(config.Scope, config.Bootstrap)
	if err != nil {
		return nil, fmt.Errorf("gossip: %w", err)
	}
	return topic, signaling.Attach(topic)
}

// Events returns the stream of events, which must be read: the dialer takes no
// more input while 64 of them wait. Close closes it.
func (d *Dialer) Events() <-chan Event { return d.events }

// Send signs message and sends it to target, without blocking. It picks the
// route, and fails, as [session.Session.Send] does.
func (d *Dialer) Send(target identity.PeerID, message session.Message) error {
	return d.session.Send(target, message)
}

// SendVia is Send, with an event's Via tried first.
func (d *Dialer) SendVia(via session.Transport, target identity.PeerID, message session.Message) error {
	return d.session.SendVia(via, target, message)
}

// Found ends a joiner's race: host's description has arrived on via. The other
// servers are left. Later calls do nothing.
func (d *Dialer) Found(via session.Transport, host identity.PeerID) {
	d.do(func(driver *driver) { driver.found(via, host) })
}

// Follow says that the room has a new host, which may be this peer.
func (d *Dialer) Follow(host identity.PeerID) {
	d.do(func(driver *driver) { driver.follow(host) })
}

// Attach adds a transport of the caller's, which Close closes. It does not
// count towards being online.
func (d *Dialer) Attach(transport session.Transport) error { return d.session.Attach(transport) }

// Wake says that the network may have changed, or that the program is back in
// the foreground. A live connection is checked, and a lost one sought at once.
func (d *Dialer) Wake() { d.do((*driver).wake) }

// Regroup has a host try once each server that it prefers to its present one,
// and move to the first that works. Rival hosts of one room meet that way.
func (d *Dialer) Regroup() { d.do(func(driver *driver) { driver.search.regroup(time.Now()) }) }

// Announce publishes the room over gossip, and keeps its endpoint current.
// Without gossip it does nothing.
func (d *Dialer) Announce(announcement Announcement) error {
	result := make(chan error, 1)
	d.do(func(driver *driver) {
		driver.announcement = &announcement
		result <- driver.announce()
	})
	select {
	case err := <-result:
		return err
	case <-d.life.Done():
		return net.ErrClosed
	}
}

// Outcomes returns how each route stands now.
func (d *Dialer) Outcomes() []Outcome { return slices.Clone(*d.outcomes.Load()) }

func (d *Dialer) do(command func(*driver)) {
	select {
	case d.commands <- command:
	case <-d.life.Done():
	}
}

// Close leaves every route, and returns when all of its work has stopped. A
// dial that succeeds late is closed unused.
func (d *Dialer) Close() error {
	d.end()
	d.workers.Wait()
	return d.session.Close()
}
