package link

import (
	"log/slog"
	"net/netip"
	"regexp"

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

// mdnsCandidate matches a candidate whose address is a browser's .local name.
var mdnsCandidate = regexp.MustCompile(`^\S+ \d+ (?i:udp) \d+ [\w-]+\.local `)

// parseCandidate returns a candidate's address, which is invalid if it is a name,
// and whether the guard lets it be tried. No name but a browser's .local one
// passes, since the guard would not see what it resolves to.
func parseCandidate(guard netguard.Guard, text string) (addr netip.AddrPort, relay, ok bool) {
	candidate, err := pionice.UnmarshalCandidate(text)
	if err != nil || !candidate.NetworkType().IsUDP() {
		return addr, false, false
	}
	ip, err := netip.ParseAddr(candidate.Address())
	if err != nil {
		return addr, false, !guard.Confined() && mdnsCandidate.MatchString(text)
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(candidate.Port())), candidate.Type() == pionice.CandidateTypeRelay, guard.Check(ip, false) == nil
}
