package roomtest

import (
	"net/http"
	"sync"
	"time"

	"github.com/roomlink/roomlink/server"
	"github.com/roomlink/roomlink/server/relay"
)

// manyConnections lifts the per-address limit, which tests would soon reach.
const manyConnections = 1 << 30

// Server is a signaling server on a machine of its own.
type Server struct {
	*Machine
	// URL is what players are given.
	URL string

	name   string
	world  *World
	tokens tokenStore
	mu     sync.Mutex
	stop   func()        // nil while stopped
	relay  *relay.Server // of the latest run; nil without Config.TURN
}

func (w *World) newServer(name string) *Server {
	s := &Server{Machine: w.Machine(MachineConfig{Name: name, IPv6: true}), URL: "ws://" + name + "/ws", name: name, world: w}
	s.Start()
	return s
}

// Start starts a stopped server, which remembers nothing of its last run but tokens.
func (s *Server) Start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop != nil {
		return
	}
	config := server.Config{RateLimitPerMin: manyConnections, Now: s.host.Now, Private: s.private(), Logger: s.world.config.ServerLogger}
	stopRelay := s.startRelay(&config)
	handler, err := server.New(config)
	if err != nil {
		s.world.tb.Fatalf("roomtest: %v", err)
	}
	listener, err := s.Listen(":80")
	if err != nil {
		s.world.tb.Fatalf("roomtest: %v", err)
	}
	web := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	var serving sync.WaitGroup
	serving.Go(func() { _ = web.Serve(listener) })
	s.stop = func() {
		_ = web.Close()
		_ = handler.Close()
		stopRelay()
		serving.Wait()
	}
}

// Stop stops the server, so that its connections close and new ones are refused.
// For a server that goes silent instead, use SetOffline.
func (s *Server) Stop() {
	s.mu.Lock()
	stop := s.stop
	s.stop = nil
	s.mu.Unlock()
	if stop != nil {
		stop()
	}
}
