package wire

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"time"

	"github.com/roomlink/roomlink/identity"
)

// Limits of gossip.
const (
	// MaxGossipBytes bounds one message.
	MaxGossipBytes = 65536
	// MaxSourceMessages is how many messages one peer may publish in a
	// SourceWindow, on all topics together.
	MaxSourceMessages = 30
	SourceWindow      = time.Minute
	// RepeatInterval is how often announcements and presences are repeated.
	RepeatInterval = 30 * time.Second
	// GossipTTL is the TTL that we ask for, and MaxGossipTTL the longest that we honour.
	GossipTTL    = 120 * time.Second
	MaxGossipTTL = 300 * time.Second
	// MaxPresences bounds the presences that count in one room.
	MaxPresences = 64
)

// ErrWrongSource reports a message that someone other than its signer published.
var ErrWrongSource = errors.New("the publisher is not the signer")

// GossipPayload is a Signal or a RoomPayload.
type GossipPayload interface {
	// payload returns the value that is signed, ready for dagCBOR.
	payload() any
}

// Gossip is a decoded message. Nothing in it counts before it is verified.
type Gossip struct {
	Signer    identity.PeerID
	Timestamp int64 // Unix milliseconds.
	Nonce     Nonce
	Payload   GossipPayload

	signature [64]byte
	// signed covers the payload as it arrived, with any keys that we do not know.
	signed digest
}

// Decode parses a message that arrived on topic, and checks its limits, its
// schema and that it belongs there. Every error is ErrMalformed.
func (r Root) Decode(topic string, data []byte) (Gossip, error) {
	scope, signaling := r.ScopeOf(topic)
	if !signaling && topic != r.RoomsTopic() {
		return Gossip{}, malformed("the topic is not under this root")
	}
	message, payload, err := decodeEnvelope(data)
	if err != nil {
		return Gossip{}, err
	}
	if signaling {
		message.Payload, err = message.readSignal(payload, scope)
	} else {
		message.Payload, err = r.readRoomPayload(payload)
	}
	if err != nil {
		return Gossip{}, err
	}
	return message, nil
}

// Verify returns ErrWrongSource, ErrStale or ErrBadSignature unless source
// recently signed g. Replays and rates are the caller's to check.
func (g Gossip) Verify(source identity.PeerID, now time.Time) error {
	if source != g.Signer {
		return ErrWrongSource
	}
	if err := checkFresh(g.Timestamp, now); err != nil {
		return err
	}
	return g.VerifySignature()
}

// VerifySignature checks the signature alone. It is for a stored announcement,
// whose age the caller judges by its lease.
func (g Gossip) VerifySignature() error { return g.signed.verify(g.Signer, g.signature) }

// EncodeRoom signs payload for the rooms topic. It returns ErrMalformed for a
// message that a receiver would drop.
func (r Root) EncodeRoom(key *identity.Key, payload RoomPayload, now time.Time, nonce Nonce) ([]byte, error) {
	signature := envelopeDigest(payload.payload(), key.ID(), now.UnixMilli(), nonce).sign(key)
	return r.encode(r.RoomsTopic(), envelopeCBOR{nonce[:], payload.payload(), key.ID(), signature[:], now.UnixMilli()})
}

// EncodeSignal returns s for its scope's topic, under the signature that it
// already has. Gossip carries a quarter of the SDP that a WebSocket does, so
// even a valid signal can give ErrMalformed.
func (r Root) EncodeSignal(s Signal) ([]byte, error) {
	return r.encode(r.ScopeTopic(s.Scope), envelopeCBOR{s.Nonce[:], s.payload(), s.Signer, s.Signature[:], s.Timestamp})
}

// encode decodes its own result, so that the two directions share one set of rules.
func (r Root) encode(topic string, envelope envelopeCBOR) ([]byte, error) {
	data := must(dagCBOR.Marshal(envelope))
	if _, err := r.Decode(topic, data); err != nil {
		return nil, err
	}
	return data, nil
}

// libp2pKeyPrefix starts a binary libp2p peer id that holds an Ed25519 key: an
// identity multihash of 36 bytes, then the protobuf header of the key.
const libp2pKeyPrefix = "\x00\x24\x08\x01\x12\x20"

// SourceOf returns the peer id with the same key as a binary libp2p peer id,
// or "" if that holds no Ed25519 key.
func SourceOf(libp2pID []byte) identity.PeerID {
	key, ok := bytes.CutPrefix(libp2pID, []byte(libp2pKeyPrefix))
	if !ok || len(key) != ed25519.PublicKeySize {
		return ""
	}
	return identity.PeerIDOf(key)
}
