// Package server is a Signaling v1 server, as an http.Handler. It keeps each
// room's roster, relays signed offers, answers and candidates between members,
// and issues TURN credentials. Game traffic never passes through it.
//
// It serves GET /ws?room=SCOPE and POST /turn-token, to pages of any origin.
package server

import (
	"maps"
	"math"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

// shutdownGrace is how long Close lets clients acknowledge their close frame.
const shutdownGrace = time.Second

// Server is a signaling server. It is safe for concurrent use.
type Server struct {
	config   Config
	connects *rateLimit
	tokens   *tokenIssuer
	readers  sync.WaitGroup // One for each socket, which owns the socket's other goroutines.

	// mu is taken when sockets and rooms come and go, never for a frame. It may
	// be taken while a room's lock is held, but not the other way round.
	mu           sync.Mutex
	closed       bool
	lastID       reducer.ConnID
	sockets      map[*socket]struct{}
	rooms        map[wire.Scope]*room
	socketPlaces *places
	roomPlaces   *places
}

// New returns a server. Serve it with an http.Server, and Close it after that
// has stopped: an http.Server does not track upgraded connections.
func New(config Config) (*Server, error) {
	config, err := config.resolve()
	if err != nil {
		return nil, err
	}
	return &Server{
		config:       config,
		connects:     newRateLimit(config.RateLimitPerMin),
		tokens:       newTokenIssuer(config),
		sockets:      map[*socket]struct{}{},
		rooms:        map[wire.Scope]*room{},
		socketPlaces: newPlaces(config.MaxConnections),
		// An emptied room stays for its nonces, so rooms can outnumber sockets.
		roomPlaces: newPlaces(2 * min(config.MaxConnections, math.MaxInt/2)),
	}, nil
}

// ServeHTTP answers a request. For a WebSocket it returns once the upgrade is
// done, and the socket lives on until it ends or the server is closed.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A client with a wrong clock corrects its timestamps by this header.
	w.Header().Set("Date", s.config.Now().UTC().Format(http.TimeFormat))
	switch r.URL.Path {
	case "/ws":
		s.upgrade(w, r, clientAddress(r, s.config.TrustProxy))
	case wire.TURNRoom:
		s.tokens.serve(w, r, clientAddress(r, s.config.TrustProxy))
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// Close ends every socket with status 1001, and returns when all of the
// server's goroutines are gone. It waits a second at most for clients to
// answer. Nobody is told that a peer left, since the peers are still there.
// Later upgrades get 503. The error is always nil.
func (s *Server) Close() error {
	s.mu.Lock()
	s.closed = true
	rooms, sockets := slices.Collect(maps.Values(s.rooms)), slices.Collect(maps.Keys(s.sockets))
	s.mu.Unlock()

	for _, room := range rooms {
		room.shutDown()
	}
	cut := make(chan struct{})
	timer := time.AfterFunc(shutdownGrace, func() {
		defer close(cut)
		for _, socket := range sockets {
			socket.abort()
		}
	})
	s.readers.Wait()
	if !timer.Stop() {
		<-cut
	}
	return nil
}

// room returns the scope's room, which is charged to from if it is new. With
// no room to give, it returns the status to close the socket with.
func (s *Server) room(scope wire.Scope, from netip.Prefix) (*room, websocket.StatusCode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, websocket.StatusGoingAway
	}
	if s.rooms[scope] == nil {
		if !s.roomPlaces.take(from) {
			return nil, websocket.StatusTryAgainLater
		}
		s.rooms[scope] = newRoom(scope, &s.config, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.rooms, scope)
			s.roomPlaces.release(from)
		})
	}
	return s.rooms[scope], 0
}
