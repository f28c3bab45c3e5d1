package link

import (
	"net/netip"
	"regexp"
	"slices"

	pionice "github.com/pion/ice/v4"
	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/wire"
)

// NewCandidates returns the candidates that the peer has not been told of.
func (l *Link) NewCandidates() (messages []wire.Message) {
	current := l.paths.candidates()
	for _, candidate := range current {
		if !slices.Contains(l.told, candidate) {
			messages = append(messages, wire.Message{Type: wire.Candidate, Candidate: wire.ICECandidate{
				Candidate: candidate, SDPMid: new(l.local.mid), SDPMLineIndex: new(uint64(0)), UsernameFragment: new(l.local.Ufrag),
			}})
		}
	}
	l.told = current
	return messages
}

// Candidates returns every local candidate known now.
func (l *Link) Candidates() []string { return l.paths.candidates() }

func (l *Link) addCandidates(remote Description) {
	early := l.early
	l.early = nil
	for _, candidate := range remote.candidates {
		l.AddCandidate(wire.ICECandidate{Candidate: candidate})
	}
	for _, candidate := range early {
		l.AddCandidate(candidate)
	}
}

// AddCandidate takes one of the peer's candidates at any time: early, repeated
// or from another negotiation. One that the guard forbids is dropped.
func (l *Link) AddCandidate(candidate wire.ICECandidate) {
	ufrag := candidate.UsernameFragment
	if l.remote.sdp == "" || ufrag != nil && *ufrag != "" && *ufrag != l.remote.Ufrag {
		l.early = keepLast(l.early, candidate)
		return
	}
	// A long-lived link outlives addresses, so it may add more than one description holds.
	if !slices.Contains(l.added, candidate.Candidate) && len(l.added) < 4*maxCandidates {
		l.added = append(l.added, candidate.Candidate)
		if l.paths.admit(candidate.Candidate) {
			// One bad candidate does not spoil the others.
			_ = l.pc.AddICECandidate(webrtc.ICECandidateInit{Candidate: candidate.Candidate, SDPMid: new(l.remote.mid)})
		}
	}
}

// keepLast appends candidate, and forgets the oldest beyond the limit.
func keepLast(candidates []wire.ICECandidate, candidate wire.ICECandidate) []wire.ICECandidate {
	return append(candidates[max(0, len(candidates)-maxCandidates+1):], candidate)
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
