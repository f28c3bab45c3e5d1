package client

import (
	"fmt"
	"slices"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/membership"
)

// asHost runs a change of the roster, if this player hosts.
func (r *Room) asHost(change func(*core) error) error {
	return r.do(func(k *core) error {
		switch {
		case k.leaving != nil:
			return closedError{k.leaving.cause}
		case !k.state.Hosting():
			return ErrNotHost
		}
		defer k.recheckJoiners()
		return change(k)
	})
}

// SetLocked makes the host refuse newcomers, or take them again. Members who
// lost their connection may still come back.
func (r *Room) SetLocked(locked bool) error {
	return r.asHost(func(k *core) error {
		k.state.Roster.Locked = locked
		k.rosterChanged()
		return nil
	})
}

// ReplaceInvite makes the host refuse the current invite from now on, and
// returns the new one. Members stay.
func (r *Room) ReplaceInvite() (string, error) {
	err := r.asHost(func(k *core) error {
		if k.open() {
			return invalidConfig("an open room has no secret to replace; lock it instead")
		}
		k.rekey(k.state.Roster.Codes[0].Code.ID)
		return nil
	})
	if err != nil {
		return "", err
	}
	return r.Invite(), nil
}

// Remove makes the host put a player out, and refuse its key from now on. The
// player need not be present. Keys are free, so the secrets that it may know are
// replaced too: a guest's own code, or else the invite and every code. Others stay.
func (r *Room) Remove(player PeerID) error {
	return r.asHost(func(k *core) error {
		if _, err := identity.ParsePeerID(string(player)); err != nil || player == k.self {
			return ErrNoPeer
		}
		k.remove(player)
		k.rosterChanged()
		return nil
	})
}

// Disconnect makes the host end a member's stay. It may join again.
func (r *Room) Disconnect(member PeerID) error {
	return r.asHost(func(k *core) error {
		if member == k.self || !k.state.Roster.Has(member) {
			return ErrNoPeer
		}
		k.putOut(member, membership.Dismissed)
		k.rosterChanged()
		return nil
	})
}

// SetRoomMetadata lets the host change the room's metadata.
func (r *Room) SetRoomMetadata(metadata []byte) error {
	if err := checkMetadata(metadata); err != nil {
		return err
	}
	return r.asHost(func(k *core) error {
		k.setMetadata("", slices.Clone(metadata))
		return nil
	})
}

// SetMetadata changes this player's metadata in this room. Members learn of it
// through the host, and see the latest value if it changes quickly.
func (r *Room) SetMetadata(metadata []byte) error {
	if err := checkMetadata(metadata); err != nil {
		return err
	}
	return r.do(func(k *core) error {
		if k.match != nil {
			return invalidConfig("a match has no host to pass metadata on")
		}
		if r.view.Load().guest {
			return fmt.Errorf("%w: its metadata reaches every member, and stays as it was on joining", ErrNotPermitted)
		}
		k.metadata = slices.Clone(metadata)
		k.setMetadata(k.self, k.metadata)
		k.metadataChanged(k.self)
		return nil
	})
}

// RestartICE renegotiates the path to a peer on the current ICE servers. No
// reliable message is lost. The room does this by itself when a link needs it.
func (r *Room) RestartICE(peer PeerID) error {
	return r.do(func(k *core) error {
		p := k.peers[peer]
		switch {
		case p == nil || p.source == nil:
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
