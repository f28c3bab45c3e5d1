package wire

import (
	"encoding/hex"
	"time"

	"github.com/roomlink/roomlink/identity"
)

// Proof shows a server that the sender holds a peer id's key. It is good for
// one room, at one time, once.
type Proof struct {
	Timestamp int64 // Unix milliseconds.
	Nonce     Nonce
	Signature [64]byte
}

// SignProof returns key's proof for room, which is a scope or TURNRoom.
func SignProof(key *identity.Key, room string, now time.Time, nonce Nonce) Proof {
	proof := Proof{Timestamp: now.UnixMilli(), Nonce: nonce}
	proof.Signature = proof.digest(key.ID(), room).sign(key)
	return proof
}

// Verify returns ErrStale or ErrBadSignature unless peer recently signed p for
// room. Replays are the caller's to catch, with a NonceTable.
func (p Proof) Verify(peer identity.PeerID, room string, now time.Time) error {
	if err := checkFresh(p.Timestamp, now); err != nil {
		return err
	}
	return p.digest(peer, room).verify(peer, p.Signature)
}

func (p Proof) digest(peer identity.PeerID, room string) digest {
	return digestOf(struct {
		Type      string          `cbor:"type"`
		PeerID    identity.PeerID `cbor:"peerId"`
		Room      string          `cbor:"room"`
		Timestamp int64           `cbor:"timestamp"`
		Nonce     string          `cbor:"nonce"`
	}{"signaling-register", peer, room, p.Timestamp, hex.EncodeToString(p.Nonce[:])})
}

// claimJSON is a register frame's payload, and the body of a token request.
type claimJSON struct {
	PeerID identity.PeerID  `json:"peerId"`
	Proof  field[proofJSON] `json:"proof,omitzero"`
}

type proofJSON struct {
	Timestamp field[float64] `json:"timestamp"`
	Nonce     string         `json:"nonce"`
	Signature string         `json:"signatureHex"`
}

func (p Proof) toJSON() proofJSON {
	return proofJSON{present(float64(p.Timestamp)), hex.EncodeToString(p.Nonce[:]), hex.EncodeToString(p.Signature[:])}
}

func (j proofJSON) complete() bool {
	return j.Timestamp.present && isName(j.Nonce) && isName(j.Signature)
}

// proof returns nil unless every field is spelled exactly.
func (j proofJSON) proof() *Proof {
	timestamp, whole := safeInteger(j.Timestamp.value)
	proof := &Proof{Timestamp: timestamp}
	if !j.complete() || !whole || !decodeHex(proof.Nonce[:], j.Nonce) || !decodeHex(proof.Signature[:], j.Signature) {
		return nil
	}
	return proof
}
