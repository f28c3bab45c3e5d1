package client

import (
	"time"

	"github.com/roomlink/roomlink/identity"

	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

// dismissal is remembered in case its frame did not get through.
type dismissal struct {
	instance uint64
	why      membership.Refusal
}

// remove bans a player, and replaces every secret that it may know.
func (k *core) remove(id PeerID) {
	member, present := k.state.Roster.Member(id)
	if !present {
		member.Code, member.Guest = k.guestCodes.Get(id)
	}
	k.state.Ban(id)
	for _, access := range k.state.Roster.Codes {
		if !member.Guest || access.Code.ID == member.Code {
			k.rekey(access.Code.ID)
		}
	}
	k.putOut(id, membership.Removed)
}

// putOut ends a member's stay, or a joiner's attempt, and tells it why.
func (k *core) putOut(id PeerID, why membership.Refusal) {
	k.state.Drop(id, false)
	p := k.peers[id]
	switch {
	case p == nil:
		return
	case !p.linked():
		k.refuse(origin{from: id, code: p.code}, p.instance, why)
	case !p.link.Plain():
		k.dismissed.Add(id, dismissal{p.instance, why})
	}
	k.dismissPeer(p, frame{Dismissed: why}, Removed)
}

// recheckJoiners turns away those on their way in whom a lock or a new code now bars.
func (k *core) recheckJoiners() {
	for _, p := range k.peers {
		if p.arriving() {
			if why := k.state.Roster.Bars(p.id, p.code); why != "" {
				k.putOut(p.id, why)
			}
		}
	}
}

// remind tells a dismissed player that still takes itself for a member. It
// reports whether the sender is one.
func (k *core) remind(s origin) bool {
	was, ok := k.dismissed.Peek(s.from)
	if ok {
		k.refuse(s, was.instance, was.why)
	}
	return ok
}

// dismissPeer parts with p at once, but gives a last frame time to reach it.
func (k *core) dismissPeer(p *peer, last frame, cause Cause) {
	if p.linked() {
		p.link.SendControl(encode(last))
		p.link.Leave()
		k.linger(p)
	}
	k.part(p, cause, nil)
}

// linger takes p's link away, and leaves it to the other end to close, for a second.
func (k *core) linger(p *peer) {
	going := p.link
	if going == nil {
		return
	}
	p.link = nil
	k.spent.Add(going.ID(), struct{}{})
	k.workers.Go(func() {
		timer := time.AfterFunc(closeTimeout, func() { going.End(link.Closed) })
		defer timer.Stop()
		going.Wait()
	})
}

// Remove makes the host put a player out, and refuse its key from now on. The
// player need not be present. Keys are free, so the secrets that it may know are
// replaced too: a guest's own code, or else the invite and every code. Others stay.
func (r *Room) Remove(peer PeerID) error {
	return r.asHost(func(k *core) error {
		if _, err := identity.ParsePeerID(string(peer)); err != nil || peer == k.self {
			return ErrNoPeer
		}
		k.remove(peer)
		k.rosterChanged()
		return nil
	})
}

// Disconnect makes the host end a member's stay. It may join again.
func (r *Room) Disconnect(peer PeerID) error {
	return r.asHost(func(k *core) error {
		if peer == k.self || !k.state.Roster.Has(peer) {
			return ErrNoPeer
		}
		k.putOut(peer, membership.Dismissed)
		k.rosterChanged()
		return nil
	})
}
