package client

import (
	"time"

	"github.com/roomlink/roomlink/internal/membership"
)

// noticeSpread is how much later than the grace period, counted from this
// player's loss of the host, another member may come to the same conclusion.
const noticeSpread = 5 * time.Second

// succession is the state of changing hosts.
type succession struct {
	// chain proves to joiners that this player follows from their invite's host.
	chain membership.Chain
	// followBy is when a member gives up on a successor that has not taken over.
	followBy time.Time
	// followers have turned to this player before it lost the host itself.
	followers map[PeerID]bool
	// unconfirmed are a new host's members who have not followed it yet, and since when.
	unconfirmed map[PeerID]time.Time
	// lostHost is the last host that this player had a roster from, and lost.
	lostHost PeerID
	// absentSince is when this host first counted each vanished member.
	absentSince map[PeerID]time.Time
	// retreat is set from a move to another host until its first roster.
	retreat *retreat
	// claimDue and regroupDue pace a host's search for the other side of a partition.
	claimDue, regroupDue time.Time
}

// skipHost turns from a lost host, or a lost successor, to the next in line.
func (k *core) skipHost(vanished bool) {
	if p := k.peers[k.state.Following]; p != nil {
		k.part(p, Unreachable, nil)
	}
	k.lostHost = k.state.Roster.Host
	if !k.state.Skip(vanished) {
		if k.retreat != nil {
			k.hostAlone()
		} else {
			k.leave(ErrHostLeft, closeTimeout)
		}
		return
	}
	next := k.state.Following
	k.dialer.Follow(next)
	k.publish()
	if k.state.Hosting() {
		k.takeOver()
		return
	}
	k.followBy = k.now.Add(k.client.config.Grace + noticeSpread)
	if pair := k.pairs[next]; pair != nil && pair.over {
		k.skipHost(false)
	} else if pair != nil && pair.since.IsZero() && !k.state.Roster.Rules.Star {
		k.followBy = k.now.Add(noticeSpread) // It is out of reach already.
	} else if p := k.peers[next]; p.linked() {
		k.follow(p)
	}
}

// doubtSuccessor shortens the wait for a successor that has turned out to be unreachable.
func (k *core) doubtSuccessor(member PeerID, a *alarm) {
	limit := k.now.Add(noticeSpread)
	if member == k.state.Following && !k.state.Roster.Rules.Star && limit.Before(k.followBy) {
		k.followBy = limit
		a.due(limit)
	}
}

// follow turns to a linked successor, which may take a while to lose the host too.
func (k *core) follow(successor *peer) {
	if !k.followBy.IsZero() {
		k.followBy = k.now.Add(k.client.config.Grace + noticeSpread + leaveTimeout)
	}
	k.sendFrame(successor, frame{Follow: true})
}

func (k *core) takeOver() {
	k.followBy, k.unconfirmed = time.Time{}, map[PeerID]time.Time{}
	for _, member := range k.state.Roster.Members {
		p, pair := k.peers[member.ID], k.pairs[member.ID]
		switch {
		case member.ID == k.self || k.followers[member.ID] && p.linked():
		case pair != nil && pair.over:
			k.state.Drop(member.ID, false)
		default:
			k.unconfirmed[member.ID] = k.now
		}
	}
	for _, p := range k.peers {
		p.chain, p.rosterSent = nil, 0
	}
	k.followers, k.mappingDue = nil, k.now
	k.state.SetMetadata(k.self, k.metadata)
	k.rosterChanged()
	k.notify(Event{Kind: HostChanged, Peer: k.self})
}

func (k *core) onFollow(p *peer) {
	if k.state.Hosting() {
		delete(k.unconfirmed, p.id)
		if !p.followed {
			p.followed, p.rosterSent, k.rosterDue = true, 0, k.now // It ignored those that came before it had lost the old host.
		}
		return
	}
	if k.followers == nil {
		k.followers = map[PeerID]bool{}
	}
	for id := range k.followers {
		if k.peers[id] == nil {
			delete(k.followers, id)
		}
	}
	k.followers[p.id] = true
}

func (k *core) tickSuccession(a *alarm) {
	if !k.state.Hosting() {
		if k.joining == nil && a.due(k.followBy) {
			k.skipHost(true)
		}
		return
	}
	for id, since := range k.unconfirmed {
		deadline := since.Add(k.client.config.Grace + noticeSpread)
		if p := k.peers[id]; p.linked() {
			deadline = deadline.Add(leaveTimeout) // The old host may still be delivering to it.
		}
		if !k.state.Roster.Has(id) {
			delete(k.unconfirmed, id)
		} else if a.due(deadline) {
			k.state.Drop(id, true)
			k.rosterChanged()
			if p := k.peers[id]; p != nil && !p.joiner {
				k.part(p, Lost, nil)
			}
		}
	}
}
