package link

import (
	"log/slog"
	"net/netip"

	pionice "github.com/pion/ice/v4"

	"github.com/roomlink/roomlink/internal/netguard"
)

// NetworkConfig says how a scope's links reach the network. In a browser only
// Guard applies.
type NetworkConfig struct {
	Guard            netguard.Guard
	Certificates     *Certificates
	PortMin, PortMax uint16
	PublicAddr       netip.Addr
	Interfaces       []string
	RelayOnly        bool
	Log              *slog.Logger
}

// parseCandidate returns a candidate's address, which is invalid if it is a
// name, and whether the guard lets it be tried.
func parseCandidate(guard netguard.Guard, text string) (addr netip.AddrPort, relay, ok bool) {
	candidate, err := pionice.UnmarshalCandidate(text)
	if err != nil || !candidate.NetworkType().IsUDP() {
		return addr, false, false
	}
	ip, err := netip.ParseAddr(candidate.Address())
	return netip.AddrPortFrom(ip.Unmap(), uint16(candidate.Port())), candidate.Type() == pionice.CandidateTypeRelay,
		err != nil || guard.Check(ip, false) == nil
}
