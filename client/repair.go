package client

import (
	"fmt"
	"time"

	"github.com/roomlink/roomlink/client/session"
)

// restartAfter is how long two steering peers look for a path with the
// candidates that they exchange, before they also restart ICE. A restart gives
// up the old path, which most interruptions would bring back by themselves.
const restartAfter = 6 * time.Second

// regatherAfter is how long a browser's link tries without a relay that came
// late, since the restart that brings the relay in also starts the search anew.
const regatherAfter = time.Second

// repairNote says that a link has stopped answering. The reply shows that
// signaling works both ways.
type repairNote struct {
	Link uint64 `cbor:"1,keyasint"`
	// Candidates are all of the sender's, since signals may have been lost.
	Candidates []string `cbor:"2,keyasint,omitempty"`
	Restart    bool     `cbor:"3,keyasint,omitempty"`
	Reply      bool     `cbor:"4,keyasint,omitempty"`
}

func (k *core) setInterrupted(p *peer, interrupted bool) {
	p.interruptedAt, p.repair = time.Time{}, backoff{}
	if !interrupted {
		k.notify(Event{Kind: PeerResumed, Peer: p.id})
		return
	}
	p.interruptedAt = k.now
	k.notify(Event{Kind: PeerInterrupted, Peer: p.id})
	if k.leaving == nil {
		k.dialer.Wake() // If this machine's address has changed, its socket is dead too.
		k.attemptRepair(p)
	}
}

func (k *core) attemptRepair(p *peer) {
	p.repair.advance(k.now)
	p.link.Gather(k.relays.snapshot, true)
	rested := k.now.Sub(p.restartedAt) >= restartAfter
	if !p.link.Plain() {
		_ = k.sendRepair(p, repairNote{Restart: rested && (!p.link.Steered() || k.now.Sub(p.interruptedAt) >= restartAfter)})
	} else if p.link.Offerer() && rested && k.listed(p.id) {
		k.restart(p)
	}
}

func (k *core) sendRepair(p *peer, n repairNote) error {
	n.Link, n.Candidates = p.link.ID(), p.link.Candidates()
	return k.send(p.id, nil, p.code, note{Repair: &n}.message())
}

func (k *core) onRepair(from PeerID, n repairNote) {
	p := k.peers[from]
	if p == nil || p.link == nil || p.held != nil || p.link.ID() != n.Link {
		return
	}
	for _, candidate := range n.Candidates {
		p.link.AddCandidate(session.ICECandidate{Candidate: candidate})
	}
	p.link.Gather(k.relays.snapshot, !n.Reply)
	if n.Restart && p.link.Offerer() {
		k.restart(p)
	} else if !n.Reply {
		_ = k.sendRepair(p, repairNote{Restart: n.Restart, Reply: true})
	}
	if n.Restart {
		p.restartedAt = k.now
	}
}

// regatherAt returns when to restart a link that lacks its relay.
func (k *core) regatherAt(p *peer) time.Time {
	switch {
	case !p.restartedAt.IsZero():
		return p.restartedAt.Add(regatherAfter)
	case k.relays.snapshot.RelayOnly(): // It has nothing to try.
		return k.now
	}
	return p.describedAt.Add(regatherAfter)
}

func (k *core) regather(p *peer) {
	if p.link.Offerer() {
		k.restart(p)
		return
	}
	p.restartedAt = k.now
	_ = k.sendRepair(p, repairNote{Restart: true})
}

// restart has the offerer restart ICE on the current snapshot.
func (k *core) restart(p *peer) {
	p.restartedAt = k.now
	p.link.Gather(k.relays.snapshot, false)
	if err := p.link.Restart(); err != nil {
		k.lose(p, Failed, err)
		return
	}
	k.sendDescription(p, nil)
}

// RestartICE renegotiates the path to a peer on the current ICE servers. No
// reliable message is lost. The room does this by itself when a link needs it.
func (r *Room) RestartICE(peer PeerID) error {
	return r.do(func(k *core) error {
		p := k.peers[peer]
		switch {
		case !p.linked():
			return ErrNoPeer
		case p.link.Plain() && (!p.link.Offerer() || !k.listed(peer)):
			return fmt.Errorf("%w: a plain peer is restarted by its host, through a server", ErrOffline)
		case p.link.Plain():
			k.restart(p)
			return nil
		}
		// Asking first proves that signaling works, before a working path is given up.
		return k.sendRepair(p, repairNote{Restart: true})
	})
}
