package dialer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/netguard"
)

const (
	// maxPendingEvents is where the driver stops taking input for a slow reader.
	maxPendingEvents = 64
	// gossipCheckInterval paces the check for gossip peers while no server is up.
	gossipCheckInterval = time.Second
	// hostProbeInterval has a host notice a connection that was cut in silence, and be
	// back, before a joiner gives up on it.
	hostProbeInterval = 4 * time.Second
	// handoverTime is how long the first route may take to open, or a new host to
	// appear on a working server, before that counts as being offline.
	handoverTime = 2 * time.Second
)

// driver performs what its search decides. Only run's goroutine touches it.
type driver struct {
	*Dialer
	config  Config
	topic   Topic // nil without gossip
	search  search
	servers []server // parallel to search.routes
	clock   roomClock
	dialed  chan dialResult
	pending []Event

	announcement *Announcement     // a host's, once given
	announcers   []identity.PeerID // who else has announced a room that is still sought
	endpoint     string            // the latest announced
	widenAt      time.Time         // zero once past
	offline      bool
	lastLoss     error
	probeAt      time.Time
	lostAt       time.Time
}

// server is the I/O side of a route.
type server struct {
	session.Server
	announced bool
	// dial identifies the dial in flight, so that a dropped one's result is known.
	dial   context.Context
	cancel context.CancelFunc
	socket *session.WebSocket
	opened bool
}

type dialResult struct {
	route  int
	dial   context.Context
	socket *session.WebSocket
	opened bool
	err    error
}

func (d *driver) begin(now time.Time) {
	for _, address := range d.config.Servers {
		if route := d.routeTo(address); route != noRoute {
			d.servers[route].Server = address
		} else {
			d.servers = append(d.servers, server{Server: address})
			d.search.add(now)
		}
	}
	d.search.begin(now)
	d.lostAt, d.widenAt, d.probeAt = now, now.Add(widenAfter), now.Add(hostProbeInterval)
	if d.topic != nil && d.config.Host != "" && d.config.Host != d.search.self {
		// An invite names the host, so there is no announcement to wait for.
		// One that is here already leads to a call of its own.
		if _, announced := d.topic.Announced(d.config.Host); !announced {
			d.emit(Event{Kind: Contact, Via: d.topic, Peer: d.config.Host, Host: d.config.Host})
		}
	}
	// With gossip, a host's room exists whether or not a server takes it.
	d.search.found = d.search.hosting() && d.topic != nil
	d.publishOutcomes()
}

func (d *driver) run() {
	defer close(d.events)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var (
			out           chan<- Event
			next          Event
			in            <-chan *session.Event
			announcements <-chan Announcement
		)
		if len(d.pending) > 0 {
			out, next = d.events, d.pending[0]
		}
		if len(d.pending) < maxPendingEvents {
			in = d.session.Events()
			if d.topic != nil && !d.search.stopped {
				announcements = d.topic.Announcements()
			}
		}
		select {
		case <-d.life.Done():
			return
		case out <- next:
			d.pending = d.pending[1:]
		case event := <-in:
			d.handle(event)
		case announcement, ok := <-announcements:
			if !ok {
				d.loseGossip()
				break
			}
			d.consider(announcement)
		case result := <-d.dialed:
			d.finishDial(result)
		case command := <-d.commands:
			command(d)
		case <-timer.C:
		}
		d.perform(d.search.tick(time.Now()))
		d.widen()
		if d.search.hosting() && !time.Now().Before(d.probeAt) {
			d.probe()
		}
		d.reportOnline()
		d.publishOutcomes()
		d.rearm(timer)
	}
}

func (d *driver) rearm(timer *time.Timer) {
	next, now := d.search.deadline(), time.Now()
	if d.topic != nil {
		next = sooner(next, d.widenAt)
	}
	if d.topic != nil && d.search.settled == noRoute {
		next = sooner(next, now.Add(gossipCheckInterval))
	}
	if d.search.hosting() {
		next = sooner(next, d.probeAt)
	}
	if handover := d.lostAt.Add(handoverTime); handover.After(now) {
		next = sooner(next, handover)
	}
	if next.IsZero() {
		timer.Stop()
	} else {
		timer.Reset(next.Sub(now))
	}
}

// probe checks the route that newcomers depend on.
func (d *driver) probe() {
	d.probeAt = time.Now().Add(hostProbeInterval)
	if d.search.settled != noRoute {
		d.servers[d.search.settled].socket.Probe()
	} else if d.topic != nil {
		d.topic.Probe()
	}
}

func (d *driver) emit(event Event) { d.pending = append(d.pending, event) }

func (d *driver) handle(event *session.Event) {
	route, now := d.routeOf(event.Via), time.Now()
	onGossip := d.topic != nil && event.Via == session.Transport(d.topic)
	if _, isSocket := event.Via.(*session.WebSocket); route == noRoute && isSocket {
		return // It was queued before its socket was dropped.
	}
	switch event.Kind {
	case session.Received:
		if d.search.found || d.search.hosting() || d.supposedHost(route, event.From) {
			d.emit(Event{Kind: Received, Via: event.Via, Peer: event.From, Message: event.Message})
		}
	case session.RosterChanged:
		if route != noRoute {
			d.perform(d.search.sawRoster(route, event.Roster, now))
		}
		if route == noRoute || d.servers[route].socket != nil {
			d.emit(Event{Kind: RosterChanged, Via: event.Via, Roster: event.Roster})
		}
	case session.TransportLost:
		if onGossip {
			d.loseGossip()
		} else if route != noRoute {
			d.perform(d.search.failed(route, event.Err, now))
		}
	}
}

func (d *driver) supposedHost(route int, peer identity.PeerID) bool {
	return peer == d.config.Host || slices.Contains(d.announcers, peer) ||
		route != noRoute && slices.Contains(d.search.routes[route].contacts, peer)
}

func (d *driver) perform(actions []action) {
	for _, action := range actions {
		if action.kind == giveUp {
			d.giveUp(action.err)
			continue
		}
		server := &d.servers[action.route]
		event := Event{Server: server.Server, Chosen: !server.announced}
		switch action.kind {
		case dial:
			event.Kind = Dialing
			d.startDial(action.route)
		case drop:
			d.drop(server)
			continue
		case contact:
			event.Kind, event.Via, event.Peer, event.Host = Contact, server.socket, action.peer, action.host
			event.Opened = server.opened && action.peer == d.config.Host
		case settle:
			event.Kind, event.Via, event.Roster = ServerUp, server.socket, d.search.routes[action.route].roster
			d.probeAt = time.Now().Add(hostProbeInterval)
			d.clock.pin(server.socket.Now())
			_ = d.announce() // Dialer.Announce has reported what can be wrong with it.
		case lose:
			event.Kind, event.Err, d.lastLoss, d.lostAt = ServerDown, action.err, action.err, time.Now()
			_ = d.announce()
		case giveUp:
		}
		// A server that flaps must not grow the queue of a reader that has stopped.
		if event.Kind != Dialing || len(d.pending) < maxPendingEvents {
			d.emit(event)
		}
	}
}

func (d *driver) giveUp(cause error) {
	if !d.search.stopped {
		return // A member rests until it is woken. Offline has told its owner.
	}
	d.publishOutcomes()
	d.emit(Event{Kind: Failed, Err: cmp.Or(cause, error(&Error{Outcomes: d.Outcomes()}))})
	d.loseGossip()
}

func (d *driver) startDial(route int) {
	server := &d.servers[route]
	server.dial, server.cancel = context.WithCancel(d.life)
	config := session.DialConfig{
		Server: server.Server, Scope: d.config.Scope, Key: d.config.Key, Network: d.config.Network,
		PublicOnly: server.announced && !d.config.Gossip.Private(),
		Target:     d.config.Host,
	}
	if d.config.Opening != nil && !d.search.found && d.config.Host != "" && !d.config.Returning {
		config.Opening = d.config.Opening()
	}
	result := dialResult{route: route, dial: server.dial, opened: config.Opening != nil}
	chosen := !server.announced
	d.workers.Go(func() {
		if d.config.Dial != nil {
			result.socket, result.err = d.config.Dial(result.dial, config, chosen)
		} else {
			result.socket, result.err = session.Dial(result.dial, config)
		}
		select {
		case d.dialed <- result:
		case <-result.dial.Done():
			if result.socket != nil {
				_ = result.socket.Close()
			}
		}
	})
}

func (d *driver) finishDial(result dialResult) {
	server := &d.servers[result.route]
	if result.dial != server.dial {
		if result.socket != nil {
			d.workers.Go(func() { _ = result.socket.Close() })
		}
		return
	}
	server.cancel()
	server.dial, server.socket, server.opened = nil, result.socket, result.opened
	err := result.err
	if err == nil {
		err = d.clock.check(result.socket.Now(), netguard.New(d.config.Network).Stack().Now())
	}
	if err == nil {
		err = d.session.Attach(result.socket) // Its first event is the roster.
	}
	if err != nil {
		d.perform(d.search.failed(result.route, err, time.Now()))
	}
}

func (d *driver) drop(server *server) {
	if server.dial != nil {
		server.cancel()
	}
	if socket := server.socket; socket != nil {
		d.workers.Go(func() { d.session.Detach(socket) })
	}
	server.dial, server.socket = nil, nil
}

func (d *driver) found(via session.Transport, host identity.PeerID) {
	if d.search.found {
		return
	}
	d.perform(d.search.reached(d.routeOf(via), host, time.Now()))
	d.bind(host)
}

func (d *driver) follow(host identity.PeerID) {
	if d.search.hosting() && d.announcement != nil {
		d.announcement.State = Closed
		_ = d.announce()
		d.announcement = nil
	}
	d.perform(d.search.follow(host, time.Now()))
	d.bind(host)
}

func (d *driver) wake() {
	if d.search.settled != noRoute {
		d.servers[d.search.settled].socket.Probe()
	}
	if d.topic != nil {
		d.topic.Probe()
	}
	d.search.wake(time.Now())
}

func (d *driver) reportOnline() {
	online := d.search.settled != noRoute || d.topic != nil && d.topic.Err() == nil
	if !d.search.found || d.search.stopped || online != d.offline || len(d.pending) >= maxPendingEvents {
		return
	}
	if !online && (d.lastLoss == nil || errors.Is(d.lastLoss, ErrRoomNotFound) || errors.Is(d.lastLoss, session.ErrCookieRefused)) && time.Since(d.lostAt) < handoverTime {
		return
	}
	if d.offline = !online; online {
		d.emit(Event{Kind: Online})
	} else if d.topic != nil {
		d.emit(Event{Kind: Offline, Err: errors.Join(d.lastLoss, d.topic.Err())})
	} else {
		d.emit(Event{Kind: Offline, Err: cmp.Or(d.lastLoss, session.ErrOffline)})
	}
}

func (d *driver) publishOutcomes() {
	var outcomes []Outcome
	for i, route := range d.search.routes {
		outcomes = append(outcomes, Outcome{Route: d.servers[i].String(), Err: route.outcome})
	}
	if d.topic != nil {
		outcomes = append(outcomes, Outcome{Route: "gossip", Err: d.gossipOutcome()})
	}
	d.outcomes.Store(&outcomes)
}

func (d *driver) routeTo(address session.Server) int {
	return slices.IndexFunc(d.servers, func(s server) bool { return s.String() == address.String() })
}

func (d *driver) routeOf(via session.Transport) int {
	return slices.IndexFunc(d.servers, func(s server) bool { return s.socket != nil && via == session.Transport(s.socket) })
}
