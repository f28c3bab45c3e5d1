package client

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
)

// maxProposals bounds the proposed matches that can signal through the room.
const maxProposals = 8

// proposal is a host's call to a match.
type proposal struct {
	_       struct{} `cbor:",toarray"`
	ID      string
	Players []PeerID
}

// ProposeMatch lets the host call players to a match, or every member that is
// neither plain nor a guest if none is named. Each of them gets a MatchProposed
// event, the host too. The room stays open.
func (r *Room) ProposeMatch(players ...PeerID) error {
	var id [32]byte
	rand.Read(id[:])
	return r.asHost(func(k *core) error {
		called := proposal{ID: hex.EncodeToString(id[:]), Players: slices.Clone(players)}
		for _, member := range k.state.Roster.Members {
			if len(players) == 0 && !member.Plain && !member.Guest {
				called.Players = append(called.Players, member.ID)
			}
		}
		for _, player := range called.Players {
			if p := k.peers[player]; player != k.self && (!p.linked() || p.link.Plain() || p.member.Guest) {
				return fmt.Errorf("%w: %s", ErrNoPeer, player)
			}
		}
		if err := checkPlayers(called.Players, called.Players[0]); err != nil {
			return err
		}
		k.sendRosters()
		for _, player := range called.Players {
			if player != k.self {
				k.sendFrame(k.peers[player], frame{Proposal: &called})
			}
		}
		if slices.Contains(called.Players, k.self) {
			return k.onProposal(called)
		}
		return nil
	})
}

func (k *core) onProposal(called proposal) error {
	scope := session.Scope("match:" + called.ID)
	if !scope.Valid() || checkPlayers(called.Players, k.self) != nil {
		return errors.New("malformed match proposal")
	}
	// Signals wait in the tunnel until the game calls Match. The last few
	// proposals keep theirs; older matches fall back on servers and gossip.
	if k.proposed = append(k.proposed, scope); len(k.proposed) > maxProposals {
		if old := k.tunnels[k.proposed[0]]; old != nil {
			_ = old.Close()
		}
		delete(k.tunnels, k.proposed[0])
		k.proposed = k.proposed[1:]
	}
	current := k.currentInvite()
	k.notify(Event{Kind: MatchProposed, Peer: k.state.Roster.Host, Match: &MatchConfig{
		ID: called.ID, Players: called.Players, via: k.tunnelFor(scope), room: k.room.scope, server: k.relays.selected,
		routes: invite.Invite{Servers: current.Servers, Private: current.Private, Bootstrap: current.Bootstrap, STUN: current.STUN},
	}})
	return nil
}
