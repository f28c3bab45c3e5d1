package dialer

import (
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
)

const (
	// maxPendingEvents is where the driver stops taking input for a slow reader.
	maxPendingEvents = 64
	// hostProbeInterval has a host notice a connection that was cut in silence, and be
	// back, before a joiner gives up on it.
	hostProbeInterval = 4 * time.Second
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
	probeAt      time.Time         // when a host next checks its route

	offline  bool      // as the owner was last told
	lastLoss error     // why the room's server was last lost
	lostAt   time.Time // when that was, or the start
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
		d.advance()
		d.rearm(timer)
	}
}

// advance does what has come due, and reports how things now stand.
func (d *driver) advance() {
	d.perform(d.search.tick(time.Now()))
	d.widen()
	if d.search.hosting() && !time.Now().Before(d.probeAt) {
		d.probe()
	}
	d.reportOnline()
	d.publishOutcomes()
}

// rearm sets timer for when advance next has work.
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
		if d.search.found || d.search.hosting() || d.supposedHost(route, event.Peer) {
			d.emit(Event{Kind: Received, Via: event.Via, Peer: event.Peer, Message: event.Message})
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
		}
		// A server that flaps must not grow the queue of a reader that has stopped.
		if event.Kind != Dialing || len(d.pending) < maxPendingEvents {
			d.emit(event)
		}
	}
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
