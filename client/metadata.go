package client

import (
	"bytes"
	"errors"
	"slices"
	"time"
)

// metadataInterval paces changes, which reach every member. The latest wins.
const metadataInterval = 100 * time.Millisecond

var errLargeMetadata = errors.New("metadata is over the limit")

// describing is the state of passing metadata on.
type describing struct {
	// described holds whose change is waiting. The empty id is the room's.
	described   map[PeerID]bool
	describedAt time.Time
}

// description is the host's word on one member's metadata, or the room's. It
// spares each change a whole roster.
type description struct {
	_        struct{} `cbor:",toarray"`
	ID       PeerID
	Metadata []byte
}

func (k *core) metadataChanged(id PeerID) {
	if k.described == nil {
		k.described = map[PeerID]bool{}
	}
	k.described[id] = true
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
	k.state.Describe(id, metadata)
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
	if len(k.described) > 0 && a.due(k.describedAt.Add(metadataInterval)) {
		k.sendMetadata()
	}
}

// sendMetadata passes the waiting changes to the members, or this player's to its host.
func (k *core) sendMetadata() {
	changed := k.described
	k.described, k.describedAt = nil, k.now
	if !k.state.Hosting() {
		if host := k.peers[k.state.Following]; changed[k.self] && host != nil && host.source != nil {
			k.sendFrame(host, frame{Metadata: new(append([]byte{}, k.metadata...))})
		}
		return
	}
	for id := range changed {
		if id != "" && !k.state.Roster.Has(id) {
			continue
		}
		encoded := encode(frame{Description: &description{ID: id, Metadata: k.metadataOf(id)}})
		for _, p := range k.peers {
			switch {
			case p.source == nil:
			case p.link.Congested():
				p.rosterSent, k.rosterDue = 0, k.now // It gets a whole roster once it can take one.
			default:
				p.link.SendControl(encoded)
			}
		}
	}
}
