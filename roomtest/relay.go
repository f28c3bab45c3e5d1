package roomtest

import (
	"context"
	"crypto/rand"
	"errors"
	"net"

	"github.com/roomlink/roomlink/server"
	"github.com/roomlink/roomlink/server/relay"
)

const relayPort = ":3478"

// startRelay starts the server's relay, if the world has them, and makes
// signaling offer tokens for it.
func (s *Server) startRelay(signaling *server.Config) (stop func()) {
	if !s.world.config.TURN {
		return func() {}
	}
	packets, udpErr := s.host.ListenPacket(context.Background(), "udp", relayPort)
	streams, tcpErr := s.Listen(relayPort)
	if err := errors.Join(udpErr, tcpErr); err != nil {
		s.world.tb.Fatalf("roomtest: %v", err)
	}
	secret := rand.Text()
	started, err := relay.Start(relay.Config{Secret: secret, Packets: packets, Streams: []net.Listener{streams}, Stack: s.host})
	if err != nil {
		s.world.tb.Fatalf("roomtest: %v", err)
	}
	url := "turn:" + s.name + relayPort
	s.relay, signaling.TURNSecret, signaling.TURNURLs = started, secret, []string{url, url + "?transport=tcp"}
	return func() { _ = started.Close() }
}

// Allocations counts the relay addresses that players hold on the server now.
func (s *Server) Allocations() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.relay == nil {
		return 0
	}
	return s.relay.Stats().Allocations
}
