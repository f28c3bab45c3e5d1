package link

import (
	"errors"
	"math/rand/v2"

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

// Offer starts a link as its offerer. LocalDescription then has the offer.
func (n *Network) Offer(config Config) (*Link, error) {
	config.Hello.Link = rand.Uint64()
	l, err := n.newLink(config, true)
	if err != nil {
		return nil, err
	}
	// One channel puts a data section in the offer. The answer decides the kind of the rest.
	if err = l.createLane(0, true); err == nil {
		err = l.describe(nil)
	}
	return l.orClose(err)
}

// Answer starts a link for an offer. LocalDescription then has the answer.
func (n *Network) Answer(config Config, offer Description) (*Link, error) {
	config.PeerLeads = config.PeerLeads && offer.Hello != nil
	l, err := n.newLink(config, false)
	if err != nil {
		return nil, err
	}
	return l.orClose(l.Accept(offer))
}

func (l *Link) orClose(err error) (*Link, error) {
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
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
	case l.outdated(hello):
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
		l.config.Hello.Link = remote.Link
		if remote.Hello != nil {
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

// outdated reports whether a new description belongs to an earlier negotiation.
// A plain peer's has no hello to tell by.
func (l *Link) outdated(hello *Hello) bool {
	switch {
	case l.offerer && !l.awaiting:
		return true
	case hello == nil:
		return false
	case l.offerer:
		return hello.Link != l.ID() || hello.Round != l.config.Hello.Round
	default:
		return hello.Round <= l.config.Hello.Round
	}
}
