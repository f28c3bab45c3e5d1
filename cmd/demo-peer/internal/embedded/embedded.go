// Package embedded runs a signaling server inside demo-peer, for rooms that have
// no other.
package embedded

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/server"
)

const (
	// connectionsPerMin lets a whole run of bots connect from one address.
	connectionsPerMin = 60_000
	// maxAddresses keeps the invite short, and a joiner's race too.
	maxAddresses   = 4
	requestTimeout = 10 * time.Second
)

// Server is a running signaling server.
type Server struct {
	urls    []string
	handler *server.Server
	web     *http.Server
	serving sync.WaitGroup
}

// Start serves on this machine's private addresses, or on loopback if it has
// none or is confined. It never serves on a public one, where clients refuse
// plaintext.
func Start(confined bool, log *slog.Logger) (*Server, error) {
	var interfaces []network.Interface
	handler, err := server.New(server.Config{RateLimitPerMin: connectionsPerMin, Logger: log})
	if err != nil {
		return nil, err
	}
	s := &Server{handler: handler, web: &http.Server{
		Handler: handler, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}}
	if !confined {
		interfaces, err = network.System().Interfaces()
	}
	for _, addr := range privateAddresses(interfaces) {
		err = errors.Join(err, s.serve(addr))
	}
	if err != nil {
		log.Debug("the embedded server skips an address", "err", err)
	}
	if len(s.urls) == 0 {
		if err := s.serve(netip.AddrFrom4([4]byte{127, 0, 0, 1})); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// privateAddresses returns the addresses likeliest to be on the player's LAN.
func privateAddresses(interfaces []network.Interface) (addrs []netip.Addr) {
	for _, found := range interfaces {
		for _, addr := range found.Addrs {
			if netguard.Classify(addr) == netguard.Private {
				addrs = append(addrs, addr)
			}
		}
	}
	slices.SortStableFunc(addrs, func(a, b netip.Addr) int { return cmp.Compare(rank(a), rank(b)) })
	return addrs[:min(len(addrs), maxAddresses)]
}

// rank puts home and office ranges before those of containers and VPNs.
func rank(addr netip.Addr) int {
	if !addr.Is4() {
		return 4
	}
	return slices.Index([]byte{192, 10, 172, 100}, addr.As4()[0])
}

func (s *Server) serve(addr netip.Addr) error {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, 0)))
	if err != nil {
		return err
	}
	s.urls = append(s.urls, "ws://"+listener.Addr().String()+"/ws")
	s.serving.Go(func() { _ = s.web.Serve(listener) }) // Clients report a server that has gone.
	return nil
}

// URLs returns the server's addresses, the likeliest to work first.
func (s *Server) URLs() []string { return s.urls }

// Close stops the server, and returns when it has.
func (s *Server) Close() {
	_ = s.web.Close()
	_ = s.handler.Close()
	s.serving.Wait()
}
