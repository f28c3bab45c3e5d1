package link

import (
	"errors"
	"slices"

	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/internal/wire"
)

// ErrOutdated reports a description that belongs to an earlier negotiation.
var ErrOutdated = errors.New("description is from an earlier negotiation")

// negotiation is the state of offer and answer. A link has one offerer for
// life, because pion cannot roll an offer back.
type negotiation struct {
	offerer  bool
	local    Description
	remote   Description
	awaiting bool // the local offer has no answer yet
	told     []string
	added    []string
	early    []wire.ICECandidate // ahead of their description
}

// Offerer reports whether this side makes the offers.
func (l *Link) Offerer() bool { return l.offerer }

// Awaiting reports whether the local offer still lacks its answer.
func (l *Link) Awaiting() bool { return l.awaiting }

// ID returns the offer's Link.
func (l *Link) ID() uint64 { return l.config.Hello.Link }

// Remote returns the peer's latest description, which is zero before the first.
func (l *Link) Remote() Description { return l.remote }

// LocalDescription returns the current offer or answer, with every candidate
// known so far inside it.
func (l *Link) LocalDescription() wire.Message {
	l.local.candidates = l.paths.candidates()
	l.told = l.local.candidates
	return l.local.message()
}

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

// Steered reports whether both sides move between paths without an ICE restart.
func (l *Link) Steered() bool { return !InBrowser && l.remote.Hello != nil && l.remote.Hello.Steers }

// LacksRelay reports whether the link has no path yet, and needs a restart to
// use a relay that came after its description. Only a browser's does.
func (l *Link) LacksRelay() bool {
	return !l.awaiting && (l.offerer || !l.Plain()) && l.paths.lacksRelay()
}

// Gather looks for candidates on snapshot, and keeps it for the next restart.
// Doubt says that the network may have changed.
func (l *Link) Gather(snapshot ice.Snapshot, doubt bool) {
	l.config.Snapshot = snapshot
	l.paths.gather(l.pc, snapshot, doubt)
}

// Restart makes the offerer's next offer an ICE restart, unless one is still
// unanswered. The channels and their queues are untouched.
func (l *Link) Restart() error {
	if l.awaiting {
		return nil
	}
	l.paths.restarting()
	return l.describe(&webrtc.OfferOptions{ICERestart: true})
}

// describe creates and applies the next local description.
func (l *Link) describe(options *webrtc.OfferOptions) error {
	l.paths.gather(l.pc, l.config.Snapshot, false)
	create, kind := func() (webrtc.SessionDescription, error) { return l.pc.CreateAnswer(nil) }, wire.Answer
	if l.offerer {
		create, kind = func() (webrtc.SessionDescription, error) { return l.pc.CreateOffer(options) }, wire.Offer
		l.config.Hello.Round++
	}
	created, err := create()
	if err != nil {
		return err
	}
	local, err := ParseDescription(wire.Message{Type: kind, SDP: created.SDP})
	if err != nil {
		return err
	}
	if !l.Plain() {
		local.Hello = new(l.config.Hello)
	}
	l.local, l.awaiting = local, l.offerer
	l.paths.setLocal(local)
	return l.pc.SetLocalDescription(created)
}

// Accept takes the answer to this side's offer, or a further offer to this
// side's answer. A repeat of the current description only adds its candidates.
func (l *Link) Accept(remote Description) error {
	switch hello := remote.Hello; {
	case remote.offer == l.offerer:
		return errors.New("description is of the wrong kind")
	case l.remote.sdp != "" && (hello == nil) != (l.remote.Hello == nil):
		return errors.New("description is of another kind of link")
	case remote.Ufrag == l.remote.Ufrag && (hello != nil || remote.sdp == l.remote.sdp):
		l.addCandidates(remote)
		return nil
	case l.offerer && (!l.awaiting || hello != nil && (hello.Link != l.ID() || hello.Round != l.config.Hello.Round)),
		!l.offerer && hello != nil && hello.Round <= l.config.Hello.Round:
		return ErrOutdated
	}
	if l.remote.sdp == "" {
		if err := l.createLanes(remote); err != nil {
			return err
		}
	} else if !l.offerer {
		l.paths.restarting()
	}
	kind := webrtc.SDPTypeAnswer
	if remote.offer {
		kind = webrtc.SDPTypeOffer
	}
	if l.offerer {
		l.paths.setRemote(remote, true)
	}
	if err := l.pc.SetRemoteDescription(webrtc.SessionDescription{Type: kind, SDP: remote.sdp}); err != nil {
		return err
	}
	l.remote, l.awaiting, l.added = remote, false, nil
	if !l.offerer {
		if l.config.Hello.Link = remote.Link; remote.Hello != nil {
			l.config.Hello.Round = remote.Hello.Round
		}
		if err := l.describe(nil); err != nil {
			return err
		}
		l.paths.setRemote(remote, false)
	}
	l.addCandidates(remote)
	return nil
}

func (l *Link) createLanes(remote Description) error {
	plain := remote.Hello == nil
	l.mu.Lock()
	if l.plain, l.peerLimit = plain, MaxReliable; plain {
		l.peerLimit = min(remote.maxMessage, maxSCTPMessage)
	}
	l.mu.Unlock()
	if plain && !l.offerer {
		l.pc.OnDataChannel(l.acceptLane)
		return nil
	}
	for i, lane := range l.lanes {
		if !lane.claimed.Load() {
			if err := l.createLane(i, !plain); err != nil {
				return err
			}
		}
	}
	return nil
}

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
