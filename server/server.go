// Package server is a Signaling v1 server, as an http.Handler. It keeps each
// room's roster, relays signed offers, answers and candidates between members,
// and issues TURN credentials. Game traffic never passes through it.
//
// It serves GET /ws?room=SCOPE, POST /turn-token and POST /api/redeem-code. With
// [Config.Private] it admits only holders of a token and their guests, and also
// serves POST /api/tokens. [Server.Mount] adds these to an application's own routes.
package server

import (
	"context"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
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
	turn     *turnIssuer
	// readers has one for each socket, which owns the socket's other goroutines,
	// and one for each look-up that a room has asked of the token store.
	readers sync.WaitGroup
	life    context.Context
	end     context.CancelFunc

	refusals    *rateLimit
	redemptions *rateLimit
	rehearsals  *rateLimit
	codes       *directory
	cookies     cookies // Zero on an open server.

	arrivals *arrivals
	bans     atomic.Pointer[banTable]
	counts   counts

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
	s := &Server{
		config:       config,
		connects:     newRateLimit(config.RateLimitPerMin),
		refusals:     newRateLimit(config.RateLimitPerMin),
		redemptions:  newRateLimit(config.RateLimitPerMin),
		rehearsals:   newRateLimit(config.RateLimitPerMin),
		codes:        newDirectory(),
		turn:         newTURNIssuer(config),
		sockets:      map[*socket]struct{}{},
		rooms:        map[wire.Scope]*room{},
		socketPlaces: newPlaces(config.MaxConnections),
		// An emptied room stays for its nonces, so rooms can outnumber sockets.
		roomPlaces: newPlaces(2 * min(config.MaxConnections, math.MaxInt/2)),
	}
	s.socketPlaces.perAddress, s.arrivals = config.MaxPerAddress, newArrivals(config)
	s.bans.Store(&banTable{})
	s.life, s.end = context.WithCancel(context.Background())
	if config.Private != nil {
		s.cookies = newCookies(config.Private.CookieSecret)
	}
	return s, nil
}

// Mount routes the server's paths to it, and leaves all others to the
// application. It takes /api/tokens only if [Private.Login] is set. An
// application with another kind of router gives that to mux as "/".
func (s *Server) Mount(mux *http.ServeMux) {
	paths := []string{wire.SocketPath, wire.TURNRoom, wire.RedeemPath}
	if s.issuesTokens() {
		paths = append(paths, tokensPath)
	}
	for _, path := range paths {
		// A pattern without a method would conflict with an application's "GET /".
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodOptions} {
			mux.Handle(method+" "+path, s)
		}
	}
}

// ServeHTTP answers a request. For a WebSocket it returns once the upgrade is
// done, and the socket lives on until it ends or the server is closed.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A client with a wrong clock corrects its timestamps by this header.
	w.Header().Set("Date", s.config.Now().UTC().Format(http.TimeFormat))
	w = countedResponse{w, &s.counts.responses}
	if s.refuseBanned(w, r) {
		return
	}
	switch r.URL.Path {
	case wire.SocketPath:
		if r.Method == http.MethodPost {
			s.rehearse(w, r)
		} else {
			s.upgrade(w, r)
		}
	case wire.TURNRoom:
		s.serveTURN(w, r)
	case wire.RedeemPath:
		s.redeem(w, r)
	case tokensPath:
		s.issueToken(w, r)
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
	s.end()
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
func (s *Server) room(scope wire.Scope, from caller) (*room, websocket.StatusCode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, websocket.StatusGoingAway
	}
	if s.rooms[scope] == nil {
		if !s.roomPlaces.take(from) {
			return nil, websocket.StatusTryAgainLater
		}
		s.rooms[scope] = newRoom(scope, s, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.rooms, scope)
			s.roomPlaces.release(from)
		})
	}
	return s.rooms[scope], 0
}
