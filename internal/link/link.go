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
	"sync"
	"time"

	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/client/ice"
)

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

// Link is one peer connection. Its methods in negotiate.go and candidate.go
// belong to one goroutine. The rest are safe for concurrent use.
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
