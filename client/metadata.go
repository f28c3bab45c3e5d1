package client

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"
)

// metadataInterval paces changes, which reach every member. The latest wins.
const metadataInterval = 100 * time.Millisecond

var errLargeMetadata = errors.New("metadata is over the limit")

// metadataQueue is the state of passing metadata on.
type metadataQueue struct {
	// changedMetadata holds whose change is waiting. The empty id is the room's.
	changedMetadata map[PeerID]bool
	metadataSentAt  time.Time
}

// metadataFrame is the host's word on one member's metadata, or the room's. It
// spares each change a whole roster.
type metadataFrame struct {
	_        struct{} `cbor:",toarray"`
	ID       PeerID
	Metadata []byte
}

func (k *core) metadataChanged(id PeerID) {
	if k.changedMetadata == nil {
		k.changedMetadata = map[PeerID]bool{}
	}
	k.changedMetadata[id] = true
}

// setMetadata changes the roster's metadata of a member or the room, and
// reports whether that made a difference.
func (k *core) setMetadata(id PeerID, metadata []byte) bool {
	if bytes.Equal(k.metadataOf(id), metadata) || id != "" && !k.state.Roster.Has(id) {
		return false
	}
	if id == "" {
		k.state.Roster.Metadata = metadata
	}
	k.state.SetMetadata(id, metadata)
	if p := k.peers[id]; p != nil {
		p.member.Metadata = metadata
	}
	if k.state.Hosting() {
		k.metadataChanged(id)
	}
	return true
}

func (k *core) metadataOf(id PeerID) []byte {
	if member, ok := k.state.Roster.Member(id); ok {
		return member.Metadata
	}
	return k.state.Roster.Metadata
}

// onMetadata takes a member's change at the host, or the host's word at a member.
func (k *core) onMetadata(id PeerID, metadata []byte) error {
	if len(metadata) > MaxMetadataBytes {
		return errLargeMetadata
	}
	if k.setMetadata(id, metadata) && id != k.self {
		k.notify(Event{Kind: MetadataChanged, Peer: id, Data: slices.Clone(metadata)})
	}
	k.publish()
	return nil
}

func (k *core) tickMetadata(a *alarm) {
	if len(k.changedMetadata) > 0 && a.due(k.metadataSentAt.Add(metadataInterval)) {
		k.sendMetadata()
	}
}

// sendMetadata passes the waiting changes to the members, or this player's to its host.
func (k *core) sendMetadata() {
	changed := k.changedMetadata
	k.changedMetadata, k.metadataSentAt = nil, k.now
	if !k.state.Hosting() {
		if host := k.peers[k.state.Following]; changed[k.self] && host.linked() {
			k.sendFrame(host, frame{Metadata: new(append([]byte{}, k.metadata...))})
		}
		return
	}
	for id := range changed {
		if id != "" && !k.state.Roster.Has(id) {
			continue
		}
		encoded := encode(frame{MetadataOf: &metadataFrame{ID: id, Metadata: k.metadataOf(id)}})
		for _, p := range k.peers {
			switch {
			case !p.linked():
			case p.link.Congested():
				p.rosterSent, k.rosterDue = 0, k.now // It gets a whole roster once it can take one.
			default:
				p.link.SendControl(encoded)
			}
		}
	}
}

// Metadata returns the room's metadata.
func (r *Room) Metadata() []byte { return slices.Clone(r.view.Load().roster.Metadata) }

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
