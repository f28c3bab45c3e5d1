package stockpeer

import (
	"context"
	"errors"

	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

// maxEarlyCandidates bounds the candidates that wait for their description.
const maxEarlyCandidates = 256

var errLeft = errors.New("the peer left before it was linked")

// serve acts on the server's frames until the socket closes. All negotiation
// happens on its goroutine.
func (p *Peer) serve() {
	for {
		frame, err := p.signaling.read(context.Background())
		if err != nil {
			p.settleJoin(err)
			return
		}
		switch frame := frame.(type) {
		case wire.PeerJoined:
			if p.host == p.ID() || p.config.Mesh {
				p.invite(frame.Peer)
			}
		case wire.PeerLeft:
			if l := p.link(frame.Peer); l != nil && !l.isOpen() {
				l.end(errLeft)
			} else if l == nil && frame.Peer == p.host {
				p.settleJoin(errLeft)
			}
		case wire.Signal:
			p.handleSignal(frame.Signer, frame.Message)
		}
	}
}

func (p *Peer) invite(peer identity.PeerID) {
	l, err := p.addLink(peer)
	if err != nil {
		return
	}
	if err := l.offer(); err != nil {
		l.end(err)
	}
}

func (p *Peer) handleSignal(from identity.PeerID, message wire.Message) {
	l := p.link(from)
	if l == nil {
		if from != p.host && (!p.config.Mesh || message.Type != wire.Offer) {
			return
		}
		var err error
		if l, err = p.addLink(from); err != nil {
			p.settleJoin(err)
			return
		}
	}
	var err error
	switch message.Type {
	case wire.Offer:
		err = l.answer(message.SDP)
	case wire.Answer:
		if l.conn.SignalingState() == webrtc.SignalingStateHaveLocalOffer {
			err = l.setRemote(webrtc.SDPTypeAnswer, message.SDP)
		}
	case wire.Candidate:
		l.addCandidate(message.Candidate)
	}
	if err != nil {
		l.end(err)
	}
}

func (l *link) createChannels() error {
	for _, spec := range []struct {
		label   string
		options *webrtc.DataChannelInit
	}{
		{Reliable, nil},
		{Unreliable, &webrtc.DataChannelInit{Ordered: new(false), MaxRetransmits: new(uint16(0))}},
	} {
		channel, err := l.conn.CreateDataChannel(spec.label, spec.options)
		if err != nil {
			return err
		}
		l.adopt(channel)
	}
	return nil
}

func (l *link) offer() error {
	if err := l.createChannels(); err != nil {
		return err
	}
	offer, err := l.conn.CreateOffer(nil)
	if err != nil {
		return err
	}
	return l.describe(wire.Offer, offer)
}

// answer serves a first offer and an ICE restart alike.
func (l *link) answer(offer string) error {
	l.holdCandidates() // A restart begins to gather as soon as the offer is set.
	if err := l.setRemote(webrtc.SDPTypeOffer, offer); err != nil {
		return err
	}
	answer, err := l.conn.CreateAnswer(nil)
	if err != nil {
		return err
	}
	return l.describe(wire.Answer, answer)
}

// describe sends a description, and only then lets its candidates follow.
func (l *link) describe(kind wire.MessageType, description webrtc.SessionDescription) error {
	if err := l.owner.signaling.send(l.peer, wire.Message{Type: kind, SDP: description.SDP}); err != nil {
		return err
	}
	l.releaseCandidates()
	return l.conn.SetLocalDescription(description)
}

func (l *link) setRemote(kind webrtc.SDPType, sdp string) error {
	if edit := l.owner.config.EditRemoteSDP; edit != nil {
		sdp = edit(sdp)
	}
	if err := l.conn.SetRemoteDescription(webrtc.SessionDescription{Type: kind, SDP: sdp}); err != nil {
		return err
	}
	for _, candidate := range l.early {
		l.addCandidate(candidate)
	}
	l.early = nil
	return nil
}

func (l *link) addCandidate(candidate wire.ICECandidate) {
	if l.conn.RemoteDescription() != nil {
		// There is one media section, so only the text matters. Should pion refuse
		// it, another candidate may still connect.
		_ = l.conn.AddICECandidate(webrtc.ICECandidateInit{Candidate: candidate.Candidate})
	} else if len(l.early) < maxEarlyCandidates {
		l.early = append(l.early, candidate)
	}
}

func (l *link) holdCandidates() {
	l.owner.mu.Lock()
	defer l.owner.mu.Unlock()
	l.holding = true
}

func (l *link) releaseCandidates() {
	l.owner.mu.Lock()
	held := l.held
	l.holding, l.held = false, nil
	l.owner.mu.Unlock()
	for _, candidate := range held {
		l.trickle(candidate)
	}
}

func (l *link) trickle(candidate *webrtc.ICECandidate) {
	if candidate == nil {
		return // Signaling v1 has no message for the end of candidates.
	}
	l.owner.mu.Lock()
	holding := l.holding
	if holding {
		l.held = append(l.held, candidate)
	}
	l.owner.mu.Unlock()
	if holding {
		return
	}
	init := candidate.ToJSON()
	if edit := l.owner.config.EditCandidate; edit != nil {
		init.Candidate = edit(init.Candidate)
	}
	message := wire.Message{Type: wire.Candidate, Candidate: wire.ICECandidate{
		Candidate:        init.Candidate,
		SDPMid:           init.SDPMid,
		UsernameFragment: init.UsernameFragment,
	}}
	if init.SDPMLineIndex != nil {
		message.Candidate.SDPMLineIndex = new(uint64(*init.SDPMLineIndex))
	}
	_ = l.owner.signaling.send(l.peer, message) // serve notices a broken socket.
}
