package endpoint

import (
	"net/netip"
	"slices"
	"sync"
	"time"
)

// maxPaths bounds a flow's paths. The oldest unused one makes way.
const maxPaths = 128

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
	noRelay       bool  // pion has been shown no relay slot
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
	f.noRelay = !expected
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
	f.sweepSoon()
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
	f.sweepSoon()
}

func (f *Flow) localChanged() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sweepSoon()
	f.notify()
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
	if !r.slot.reaches(r.remote) || r.slot.relay && f.noRelay || f.endpoint.config.Guard.Check(r.remote.Addr(), false) != nil {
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
