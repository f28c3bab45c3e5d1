package client

import (
	"time"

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
	case p.source == nil:
		k.refuse(signal{from: id, code: p.code}, p.instance, why)
	case !p.link.Plain():
		k.dismissed.Add(id, dismissal{p.instance, why})
	}
	k.dismissPeer(p, frame{Dismissed: why}, Removed)
}

// recheckJoiners turns away those on their way in whom a lock or a new code now bars.
func (k *core) recheckJoiners() {
	for _, p := range k.peers {
		if p.joiner && p.source == nil {
			if why := k.state.Roster.Bars(p.id, p.code); why != "" {
				k.putOut(p.id, why)
			}
		}
	}
}

// remind tells a dismissed player that still takes itself for a member. It
// reports whether the sender is one.
func (k *core) remind(s signal) bool {
	was, ok := k.dismissed.Peek(s.from)
	if ok {
		k.refuse(s, was.instance, was.why)
	}
	return ok
}

// dismissPeer parts with p at once, but gives a last frame time to reach it.
func (k *core) dismissPeer(p *peer, last frame, cause Cause) {
	if going := p.link; p.source != nil {
		going.SendControl(encode(last))
		going.Leave()
		p.link = nil
		k.spent.Add(going.ID(), struct{}{})
		k.workers.Go(func() {
			timer := time.AfterFunc(closeTimeout, func() { going.End(link.Closed) })
			defer timer.Stop()
			going.Wait()
		})
	}
	k.part(p, cause, nil)
}
