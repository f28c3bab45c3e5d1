// Package link is one peer connection: its negotiation, its channels, and the
// framing and flow control on them.
//
// Between roomlink peers the channels are pre-negotiated and carry
// length-prefixed messages, beside a control channel. With any other peer the
// link is plain: channels open in band, and each message travels as it is.
//
// pion reports changes out of order, each on its own goroutine. A link
// therefore reports only that something has changed, and its owner reads State.
package link

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/client/ice"
)

// Cause is why a link ended.
type Cause string

// The causes that a link finds by itself. Its owner may give others to End.
const (
	// Left means that the peer said goodbye, and everything before that arrived.
	Left Cause = "left"
	// Closed means that the peer closed the connection without a complete goodbye.
	Closed Cause = "closed"
	// Misbehaved means that the peer broke the framing or flow control.
	Misbehaved Cause = "misbehaved"
	// Failed means that the connection could not be set up or kept.
	Failed Cause = "failed"
	// Flushed means that this side said goodbye, and the peer has everything.
	Flushed Cause = "flushed"
)

// lingerAfterGoodbye is how long the acknowledgement of a goodbye may take to
// reach the peer, which then closes first.
const lingerAfterGoodbye = time.Second

// Config describes one link.
type Config struct {
	Channels []Channel
	// Hello goes into the descriptions. Link, Round and Steers are filled in.
	Hello Hello
	// PeerLeads makes an answerer leave the DTLS client role to a roomlink offerer.
	// That role suits the side that learns of a working path first: the host.
	PeerLeads bool
	Snapshot  ice.Snapshot
	// NoRelay says that no TURN server is known or awaited. Should one turn up, the
	// link can use it only after an ICE restart.
	NoRelay bool
	// Notify is called from any goroutine when State, NewCandidates or Control
	// has news. It must not block or call back.
	Notify func()
}

// State is how a link stands.
type State struct {
	// Open says that messages can flow. It stays true after the end.
	Open        bool
	Interrupted bool
	// Ended is empty until every message that will ever arrive has reached the sink.
	Ended Cause
	// Err has the detail of Misbehaved and Failed.
	Err error
}

// Stats describes a link's path and queues.
type Stats struct {
	Relayed bool
	RTT     time.Duration
	Loss    float64
	// Queued counts bytes that were sent and that the peer has not acknowledged.
	Queued int
	// Dropped counts unreliable messages that were discarded before being sent.
	Dropped uint64
}

// Link is one peer connection. Its negotiation methods, in negotiate.go, belong
// to one goroutine. The rest are safe for concurrent use.
type Link struct {
	config Config
	pc     *webrtc.PeerConnection
	paths  *paths
	negotiation

	lanes       []*lane    // the control lane, then the table's
	writing     sync.Mutex // keeps blocks in order between the queues and pion; taken before mu
	saidGoodbye bool       // guarded by writing
	writer      writer
	control     chan []byte
	sink        Sink // set before started is closed
	started     chan struct{}
	ending      chan struct{}
	hangup      chan struct{} // closed when the peer closes, or the owner will not wait
	hanging     sync.Once
	starting    sync.Once
	readers     sync.WaitGroup
	workers     sync.WaitGroup

	mu        sync.Mutex
	plain     bool
	peerLimit int // on a message's size
	leaving   bool
	farewell  []uint64 // bytes per lane that the peer sent before its goodbye
	dropped   uint64
	space     chan struct{} // closed when a lane gains room; nil if nobody waits
	cause     Cause
	err       error
	drained   bool
}

func (n *Network) newLink(config Config, offerer bool) (*Link, error) {
	l := &Link{
		config:  config,
		control: make(chan []byte, maxUnreadControl),
		started: make(chan struct{}),
		ending:  make(chan struct{}),
		hangup:  make(chan struct{}),
	}
	l.writer.init(l.writeLanes)
	l.offerer, l.config.Hello.Steers = offerer, !InBrowser
	for i, channel := range append([]Channel{{Label: "roomlink"}}, config.Channels...) {
		l.lanes = append(l.lanes, &lane{index: i, channel: channel, credited: make(chan struct{}, 1)})
	}
	var err error
	if l.pc, l.paths, err = n.connect(config, l.broken, l.backlog); err != nil {
		return nil, err
	}
	l.pc.OnConnectionStateChange(func(state webrtc.PeerConnectionState) {
		// A browser recovers from a failure by an ICE restart. Here ICE has no timeouts,
		// so only a broken DTLS handshake fails.
		if state == webrtc.PeerConnectionStateClosed || state == webrtc.PeerConnectionStateFailed && !InBrowser {
			l.broken()
		}
		config.Notify()
	})
	return l, nil
}

// Offer starts a link as its offerer. LocalDescription then has the offer.
func (n *Network) Offer(config Config) (*Link, error) {
	config.Hello.Link = rand.Uint64()
	l, err := n.newLink(config, true)
	if err != nil {
		return nil, err
	}
	// One channel puts a data section in the offer. The answer decides the kind of the rest.
	if err = l.createLane(0, true); err == nil {
		err = l.describe(nil)
	}
	return l.orClose(err)
}

// Answer starts a link for an offer. LocalDescription then has the answer.
func (n *Network) Answer(config Config, offer Description) (*Link, error) {
	config.PeerLeads = config.PeerLeads && offer.Hello != nil
	l, err := n.newLink(config, false)
	if err != nil {
		return nil, err
	}
	return l.orClose(l.Accept(offer))
}

func (l *Link) orClose(err error) (*Link, error) {
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// PeerConnection returns pion's connection. Its data channels are detached.
func (l *Link) PeerConnection() *webrtc.PeerConnection { return l.pc }

// Plain reports whether the peer has turned out not to be a roomlink peer.
func (l *Link) Plain() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.plain
}

// State returns how the link stands now.
func (l *Link) State() State {
	state := State{Interrupted: l.paths.interrupted()}
	l.mu.Lock()
	defer l.mu.Unlock()
	// A plain peer may never open the channels after the first.
	state.Open = l.lanes[1].stream != nil
	for _, lane := range l.lanes {
		state.Open = state.Open && (l.plain || lane.stream != nil)
	}
	if l.drained || l.cause != "" && !state.Open {
		state.Ended, state.Err = l.cause, l.err
	}
	return state
}

// Stats returns the link's figures now.
func (l *Link) Stats() Stats {
	stats := l.paths.stats()
	l.mu.Lock()
	defer l.mu.Unlock()
	stats.Dropped = l.dropped
	for _, lane := range l.lanes[1:] {
		if stats.Queued += lane.queued; lane.stream != nil {
			stats.Queued += int(lane.data.Load().BufferedAmount())
		}
	}
	return stats
}

// backlog counts the reliable bytes that pion holds. It takes no lock of the link's.
func (l *Link) backlog() (bytes int) {
	for _, lane := range l.lanes {
		if channel := lane.data.Load(); channel != nil && !lane.channel.Unreliable {
			bytes += int(channel.BufferedAmount())
		}
	}
	return bytes
}

// End drops the connection without a goodbye. It does not wait, and does
// nothing to a link that is ending already.
func (l *Link) End(cause Cause) { l.end(cause, nil) }

func (l *Link) broken() {
	l.hanging.Do(func() { close(l.hangup) })
	l.end(Closed, nil)
}

func (l *Link) end(cause Cause, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endLocked(cause, err)
}

func (l *Link) endLocked(cause Cause, err error) {
	if l.cause == Closed && !l.drained && (cause == Left || cause == Flushed || cause == Misbehaved) {
		l.cause, l.err = cause, err // The last messages, read after the close, have explained it.
	}
	if l.cause != "" {
		return
	}
	l.cause, l.err, l.drained = cause, err, cause == Left
	defer close(l.ending) // Wait must find the worker below.
	l.config.Notify()
	l.workers.Go(func() {
		if cause == Left {
			select {
			case <-l.hangup:
			case <-time.After(lingerAfterGoodbye):
			}
		}
		l.hanging.Do(func() { close(l.hangup) })
		l.writer.stop()
		l.paths.close(l.pc)
		// The readers go on until pion has handed over all that it had received.
		l.readers.Wait()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.drained = true
		l.config.Notify()
	})
}

// Wait returns when the link has ended, and released everything.
func (l *Link) Wait() {
	l.Start(nil)
	<-l.ending
	l.workers.Wait()
	l.writer.running.Wait()
}

// Start begins to hand messages to sink, or to discard them if it is nil. Until
// then they wait, and a link that has opened does not count as ended. Only the
// first call has an effect.
func (l *Link) Start(sink Sink) {
	l.starting.Do(func() {
		l.sink = sink
		close(l.started)
	})
}

// Close ends the link at once, and returns when it has released everything.
func (l *Link) Close() {
	l.broken()
	l.Wait()
}
