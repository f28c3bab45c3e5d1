package session

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	maxNonces = 65536
	// maxOldNonces are kept past their lifetime. A server sets its connection's
	// clock, and could replay on it what was fresh on another transport.
	maxOldNonces = 1024
	// Signals may fill only part of the event queue, so that a flood of them
	// cannot hold up a roster.
	maxEvents        = 1024
	maxQueuedSignals = 768
)

// Config describes a Session.
type Config struct {
	// Key signs what is sent, and its id is where others send. It is required.
	Key *identity.Key
	// Scope is the same for all peers, as a RoomID's Scope is. It is required.
	Scope Scope
	// Accept, if set, says whose signals are wanted. Others are dropped before
	// they are verified or queued. It must be quick and safe for concurrent use.
	Accept func(signer identity.PeerID) bool
}

// EventKind tells events apart.
type EventKind int

// The kinds of Event.
const (
	// Received carries a Message from Peer, verified and seen for the first time.
	Received EventKind = iota + 1
	// RosterChanged carries the transport's whole Roster.
	RosterChanged
	// TransportLost carries Err. It comes once for a transport that ended by
	// itself, after which no route uses it, and never after Detach or Close.
	TransportLost
)

// Event is something that happened on the transport Via.
type Event struct {
	Kind    EventKind
	Via     Transport
	Peer    identity.PeerID
	Message Message
	Roster  []identity.PeerID
	Err     error
}

// Session is one peer's signaling in one scope, over any number of transports.
// It outlives them, so replay protection carries across reconnects. It is safe
// for concurrent use.
type Session struct {
	config  Config
	events  chan *Event
	closed  chan struct{}
	closing sync.Once
	readers sync.WaitGroup

	mu     sync.Mutex
	routes routes
	nonces *wire.NonceTable
	old    *simplelru.LRU[wire.NonceEntry, struct{}]
}

// New returns a session without transports.
func New(config Config) (*Session, error) {
	if config.Key == nil || !config.Scope.Valid() {
		return nil, errors.New("session: New needs a key and a valid scope")
	}
	old, _ := simplelru.NewLRU[wire.NonceEntry, struct{}](maxOldNonces, nil) // Fails only for a size below 1.
	return &Session{
		old:    old,
		config: config,
		events: make(chan *Event, maxEvents),
		closed: make(chan struct{}),
		routes: newRoutes(),
		nonces: wire.NewNonceTable(maxNonces),
	}, nil
}

// Events returns the stream of events, in order per transport. Close closes it.
// A slow reader loses signals once 768 events wait, and nothing else: behind
// 1,024 the transports are not read, so a server may hang up.
func (s *Session) Events() <-chan *Event { return s.events }

// Attach takes ownership of transport and starts reading from it. On a closed
// session it closes transport and fails.
func (s *Session) Attach(transport Transport) error {
	s.mu.Lock()
	select {
	case <-s.closed:
		s.mu.Unlock()
		return errors.Join(net.ErrClosed, transport.Close())
	default:
	}
	defer s.mu.Unlock()
	s.routes.add(transport)
	s.readers.Go(func() { s.read(transport) })
	return nil
}

// Detach closes transport without a TransportLost event.
func (s *Session) Detach(transport Transport) {
	s.forget(transport)
	_ = transport.Close()
}

// forget removes transport from all routes, and reports whether it was there.
func (s *Session) forget(transport Transport) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.routes.remove(transport)
}

// Send signs message and sends it on the path that target was first heard on;
// else through a server that lists target; else over gossip. Without any of
// these it fails with ErrOffline. It does not block.
func (s *Session) Send(target identity.PeerID, message Message) error {
	return s.SendVia(nil, target, message)
}

// SendVia is Send, with a transport of the caller's choice tried first.
func (s *Session) SendVia(first Transport, target identity.PeerID, message Message) error {
	s.mu.Lock()
	choices := s.routes.to(target, first)
	s.mu.Unlock()
	failure := errors.New("no route to the peer")
	for _, transport := range choices {
		signal, err := wire.SignSignal(s.config.Key, s.config.Scope, target, message, transport.Now(), wire.NewNonce())
		if err != nil {
			return err
		}
		if failure = transport.Send(signal); failure == nil {
			return nil
		}
	}
	return fmt.Errorf("%w: %w", ErrOffline, failure)
}

func (s *Session) read(transport Transport) {
	for {
		delivery, err := transport.Receive()
		switch {
		case err != nil:
			s.lose(transport, err)
			return
		case delivery.Signal == nil:
			s.emit(&Event{Kind: RosterChanged, Via: transport, Roster: delivery.Roster})
		case len(s.events) < maxQueuedSignals && s.admit(delivery.Signal, transport):
			s.emit(&Event{Kind: Received, Via: transport, Peer: delivery.Signal.Signer, Message: delivery.Signal.Message})
		}
	}
}

// wants makes the checks that cost no signature.
func (s *Session) wants(signal *Signal) bool {
	addressed := signal.Scope == s.config.Scope && signal.Target == s.config.Key.ID()
	return addressed && (s.config.Accept == nil || s.config.Accept(signal.Signer))
}

// admit trusts no transport: it repeats every check that a server makes.
func (s *Session) admit(signal *Signal, via Transport) bool {
	if !s.wants(signal) || signal.Verify(via.Now()) != nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Nonces age by this process's clock, because transports may differ in theirs.
	used := wire.NonceEntry{Signer: signal.Signer, Nonce: signal.Nonce}
	if !s.routes.has(via) || s.old.Contains(used) || s.nonces.Add(signal.Signer, signal.Nonce, time.Now()) != nil {
		return false
	}
	s.old.Add(used, struct{}{})
	s.routes.heard(signal, via)
	return true
}

// emit waits for room, because a roster or a loss is never said again.
func (s *Session) emit(event *Event) {
	select {
	case s.events <- event:
	case <-s.closed:
	}
}

func (s *Session) lose(transport Transport, cause error) {
	unexpected := s.forget(transport)
	_ = transport.Close()
	if unexpected {
		s.emit(&Event{Kind: TransportLost, Via: transport, Err: cause})
	}
}

// Close closes every transport and returns when their readers are gone.
func (s *Session) Close() error {
	s.closing.Do(func() {
		s.mu.Lock()
		close(s.closed)
		open := s.routes.open
		s.routes = newRoutes()
		s.mu.Unlock()
		for transport := range open {
			s.readers.Go(func() { _ = transport.Close() })
		}
		s.readers.Wait()
		close(s.events)
	})
	return nil
}
