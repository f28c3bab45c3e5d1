package endpoint

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pion/stun/v4"
)

const (
	// maxPaths bounds a flow's paths. The oldest unused one makes way.
	maxPaths = 128
	// doubledPackets is how many of a link's first packets are sent twice. They
	// are the DTLS handshake and first messages, whose loss costs a whole timeout
	// because no round trip has been measured yet.
	doubledPackets = 8
	// doubtInterval keeps two sides on different paths from probing each other forever.
	doubtInterval = 3 * time.Second
)

// Status is how a flow's path stands.
type Status struct {
	// Relayed says that either side sends through a TURN server.
	Relayed bool
	// Interrupted says that the peer has stopped answering.
	Interrupted bool
	RTT         time.Duration
	// Loss is the recent fraction of the peer's packets that did not arrive.
	Loss float64
}

// Flow is one link's share of an Endpoint. pion runs ICE over it. Between two
// flows it also steers: it finds a path sooner than ICE's nomination would, and
// moves to another without a restart.
type Flow struct {
	endpoint *Endpoint
	notify   func()
	backlog  func() int
	queues   []*packetQueue // by slot
	train    train

	mu            sync.Mutex
	local, remote Credentials
	selector      selector
	byRoute       map[route]*path
	movingTo      *path
	selected      *path // by pion, since its last restart
	direct        bool  // pion has been shown no relay slot
	doubtedAt     time.Time
	doubled       int
	loss          lossMeter
	tails         tails
	timer         *time.Timer
	timerAt       time.Time // zero while the timer is stopped
	deaf, closed  bool
}

// NewFlow returns a flow for one peer connection. Notify is called, from any
// goroutine, when Status or the endpoint's candidates change. It must not block
// or call back, and nor must backlog, which counts the reliable bytes that are
// not acknowledged yet.
func (e *Endpoint) NewFlow(notify func(), backlog func() int) *Flow {
	f := &Flow{endpoint: e, notify: notify, backlog: backlog, byRoute: map[route]*path{}}
	for range e.slots {
		f.queues = append(f.queues, newPacketQueue())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.flows[f] = struct{}{}
	return f
}

// ExpectRelay says whether pion's next gathering needs the relay slots, each of
// which costs it a goroutine and a buffer. It does by default.
func (f *Flow) ExpectRelay(expected bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.direct = !expected
}

// SetLocal gives the credentials of a new local description.
func (f *Flow) SetLocal(local Credentials) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return
	}
	e := f.endpoint
	e.mu.Lock()
	delete(e.byUfrag, f.local.Ufrag)
	e.byUfrag[local.Ufrag] = f
	e.mu.Unlock()
	f.local, f.remote, f.movingTo, f.selected = local, Credentials{}, nil, nil
	if f.selector.current != nil {
		f.tickBy(time.Now()) // A restart that is never answered is an interruption.
	}
	f.selector.restart(time.Now())
}

// SetRemote gives the peer's credentials, after SetLocal. Steer says that the
// peer runs a flow too.
func (f *Flow) SetRemote(remote Credentials, controlling, steer bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.remote, f.selector.leading, f.selector.steering = remote, controlling, steer
	f.sweep()
}

// AddRemote gives one of the peer's candidates.
func (f *Flow) AddRemote(addr netip.AddrPort, relay bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, slot := range f.endpoint.slots {
		if p := f.pathFor(route{slot, addr}); p != nil {
			p.toRelay = relay
		}
	}
	f.sweep()
}

func (f *Flow) localChanged() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sweep()
	f.notify()
}

func (f *Flow) sweep() {
	now := time.Now()
	f.selector.sweepSoon(now)
	f.tickBy(now)
}

// Status returns how the path stands now.
func (f *Flow) Status() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &f.selector
	return Status{Relayed: s.current != nil && s.current.relays() > 0, Interrupted: s.interrupted, RTT: s.rtt, Loss: f.loss.fraction()}
}

// Deafen drops every packet that arrives from now on.
func (f *Flow) Deafen() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.deaf = true
}

// Close detaches the flow from its endpoint.
func (f *Flow) Close() error {
	f.train.flush()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	if f.timer != nil {
		f.timer.Stop()
	}
	e := f.endpoint
	for _, p := range f.selector.paths {
		e.removeRoute(p)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.flows, f)
	delete(e.byUfrag, f.local.Ufrag)
	return nil
}

// pathFor returns the path for r, or nil if r may not be used. Everything that
// a flow sends takes a path, so this is where the guard applies.
func (f *Flow) pathFor(r route) *path {
	if p := f.byRoute[r]; p != nil || f.closed {
		return p
	}
	if !r.slot.reaches(r.remote) || r.slot.relay && f.direct || f.endpoint.config.Guard.Check(r.remote.Addr(), false) != nil {
		return nil
	}
	s := &f.selector
	if len(s.paths) >= maxPaths {
		i := slices.IndexFunc(s.paths, func(p *path) bool { return p != s.current })
		delete(f.byRoute, s.paths[i].route)
		f.endpoint.removeRoute(s.paths[i])
		s.paths = slices.Delete(s.paths, i, i+1)
	}
	p := &path{route: r, flow: f}
	f.byRoute[r], s.paths = p, append(s.paths, p)
	f.endpoint.addRoute(p)
	return p
}

// write sends a packet of pion's.
func (f *Flow) write(to route, packet []byte) {
	backlog := 0
	if len(packet) >= fullPacket {
		backlog = f.backlog()
	}
	f.mu.Lock()
	p, now, twice := f.pathFor(to), time.Now(), false
	if p == nil {
		f.mu.Unlock()
		return
	}
	s := &f.selector
	if !stun.IsMessage(packet) {
		s.use(p, now) // Where pion sends data is its choice, whoever made it.
		s.sent(now)
		if f.tails.sent(packet, backlog, now) {
			f.tickBy(now.Add(tailPatience(s.rtt)))
		}
		if twice = s.steering && f.doubled < doubledPackets; twice {
			f.doubled++
		}
	} else if packet[0] == 0 && packet[1] == 1 { // A binding request.
		s.asking(p, [stun.TransactionIDSize]byte(packet[8:20]), now)
	}
	if s.waitingSince.Equal(now) {
		f.tickBy(s.quietUntil(quietBeforeProbe))
	}
	f.mu.Unlock()
	if socket := to.slot.socket.Load(); socket != nil {
		f.train.send(socket, packet, to.remote, backlog, now)
	} else {
		f.endpoint.send(to, packet)
	}
	if twice {
		f.endpoint.send(to, packet)
	}
}

// receiveCheck handles a binding request that names this flow's ufrag.
func (f *Flow) receiveCheck(from route, check *stun.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.deaf || !f.local.signed(check) {
		return
	}
	if s := &f.selector; f.settledOn(f.byRoute[from]) {
		// pion has nothing to learn from this one, and would spend far more on it.
		f.endpoint.send(from, newSuccess(check, from.remote, f.local).Raw)
		s.takeTurn(time.Now())
		f.advance()
		return
	}
	// A check can outrun the answer, which goes through a server. RFC 8445 lets
	// it be answered at once; pion would wait for the description.
	if f.remote == (Credentials{}) && f.pathFor(from) != nil {
		f.endpoint.send(from, newSuccess(check, from.remote, f.local).Raw)
	}
	f.queues[from.slot.index].push(check.Raw, from.remote)
}

// receive handles any other packet. Message is set if it is STUN.
func (f *Flow) receive(p *path, packet []byte, message *stun.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, now := &f.selector, time.Now()
	switch {
	case f.deaf:
		return
	case message == nil:
		// Until a restart is answered pion discards these, so they are no sign of life.
		if f.remote != (Credentials{}) && s.carried(p, now) {
			f.tickBy(now)
		}
		if ack := f.tails.received(packet, f.loss.observe(packet)); ack != nil && s.current != nil {
			f.endpoint.send(s.current.route, ack)
		}
	case !f.remote.signed(message):
		return
	case message.Type == stun.BindingSuccess && f.settledOn(p):
		s.answered(p, message.TransactionID, now)
		f.advance()
		return
	case message.Type == stun.BindingSuccess && s.answered(p, message.TransactionID, now):
		// pion lets an application choose a path only while it handles a check
		// that arrived there, so it is given one.
		f.movingTo = p
		f.queues[p.slot.index].push(newCheck(f.remote, f.local, !f.selector.leading).Raw, p.remote)
	}
	if s.interrupted && s.waitingSince.IsZero() {
		f.tickBy(now)
	}
	f.queues[p.slot.index].push(packet, p.remote)
}

// checked is pion's question whether to use the path of an authenticated check.
func (f *Flow) checked(on route) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, p, now := &f.selector, f.pathFor(on), time.Now()
	switch {
	case p == nil || !s.steering:
		return false
	case s.current == nil || p == f.movingTo:
		f.movingTo, f.selected = nil, p
		s.use(p, now)
		f.tickBy(now)
		return true
	case p != s.current && s.wants(p, now):
		f.probe(p, now)
	case p != s.current && now.Sub(f.doubtedAt) > doubtInterval:
		// The peer may have moved. If so, this goes unanswered, and p is tried next.
		f.doubtedAt = now
		f.probe(s.current, now)
		f.tickBy(s.quietUntil(quietBeforeProbe))
	}
	if p == s.current {
		f.selected = p
	}
	return p == s.current
}

// settledOn reports whether pion needs no more checks on p. Being current is not
// enough: a packet written during a restart makes a path so.
func (f *Flow) settledOn(p *path) bool { return p != nil && p == f.selected && p == f.selector.current }

func (f *Flow) probe(p *path, now time.Time) {
	if f.remote != (Credentials{}) {
		check := newCheck(f.local, f.remote, f.selector.leading)
		f.selector.asking(p, check.TransactionID, now)
		f.endpoint.send(p.route, check.Raw)
	}
}

// tickBy makes sure that tick runs no later than at.
func (f *Flow) tickBy(at time.Time) {
	if f.closed || !f.timerAt.IsZero() && !f.timerAt.After(at) {
		return
	}
	if f.timerAt = at; f.timer == nil {
		f.timer = time.AfterFunc(time.Until(at), f.tick)
	} else {
		f.timer.Reset(time.Until(at))
	}
}

func (f *Flow) tick() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.advance()
}

// advance does what is due, and sets the timer anew.
func (f *Flow) advance() {
	if f.timerAt = (time.Time{}); f.closed {
		return
	}
	now, was := time.Now(), f.selector.interrupted
	paths, next := f.selector.tick(now)
	for _, p := range paths {
		f.probe(p, now)
	}
	repeat, nextRepeat := f.tails.due(f.backlog, now, f.selector.rtt)
	if current := f.selector.current; current != nil && repeat != nil {
		f.endpoint.send(current.route, repeat)
	}
	for _, at := range []time.Time{next, nextRepeat} {
		if !at.IsZero() {
			f.tickBy(at)
		}
	}
	if f.selector.interrupted != was {
		f.notify()
	}
}
