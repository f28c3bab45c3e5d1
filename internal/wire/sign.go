package wire

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/roomlink/roomlink/identity"
)

// Reasons why a well-formed message does not verify.
var (
	// ErrStale reports a signed time more than Freshness from the verifier's.
	ErrStale = errors.New("timestamp is too far from this clock")
	// ErrBadSignature reports a signature that the named peer did not make.
	ErrBadSignature = errors.New("signature does not match")
)

// Nonce makes a signed message unique.
type Nonce [16]byte

// NewNonce returns a random nonce.
func NewNonce() Nonce {
	var nonce Nonce
	rand.Read(nonce[:])
	return nonce
}

// dagCBOR encodes everything that is signed. Struct fields are sorted like map keys.
var dagCBOR = must(cbor.EncOptions{
	Sort:          cbor.SortLengthFirst,
	ShortestFloat: cbor.ShortestFloatNone,
	IndefLength:   cbor.IndefLengthForbidden,
	TagsMd:        cbor.TagsForbidden,
}.EncMode())

// must is for calls that only a mistake in this package can make fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// digest is what an Ed25519 signature covers.
type digest [sha256.Size]byte

// digestOf hashes a value made of types that CBOR can always encode.
func digestOf(value any) digest { return sha256.Sum256(must(dagCBOR.Marshal(value))) }

// envelopeDigest is the digest of a signal or a gossip message.
func envelopeDigest(payload any, signer identity.PeerID, timestamp int64, nonce Nonce) digest {
	return digestOf(struct {
		Nonce     []byte          `cbor:"nonce"`
		Payload   any             `cbor:"payload"`
		Signer    identity.PeerID `cbor:"signer"`
		Timestamp int64           `cbor:"timestamp"`
	}{nonce[:], payload, signer, timestamp})
}

func (d digest) sign(key *identity.Key) [64]byte { return [64]byte(key.Sign(d[:])) }

func (d digest) verify(signer identity.PeerID, signature [64]byte) error {
	key, err := publicKey(signer)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBadSignature, err)
	}
	if !ed25519.Verify(key, d[:], signature[:]) {
		return ErrBadSignature
	}
	return nil
}

func checkFresh(timestamp int64, now time.Time) error {
	at, window := now.UnixMilli(), Freshness.Milliseconds()
	if timestamp < at-window || timestamp > at+window {
		return ErrStale
	}
	return nil
}

// Checking a peer id costs a sixth of a signature check, and a signal needs
// three. checkedKeys remembers the results without a lock: each id has one
// slot, and a collision only repeats the work.
var (
	checkedKeys    [1 << 14]atomic.Pointer[checkedKey]
	checkedKeySeed = maphash.MakeSeed()
)

type checkedKey struct {
	id  identity.PeerID
	key ed25519.PublicKey
}

// publicKey is id.PublicKey, remembered. Callers must not change the result.
func publicKey(id identity.PeerID) (ed25519.PublicKey, error) {
	slot := &checkedKeys[maphash.String(checkedKeySeed, string(id))%uint64(len(checkedKeys))]
	if known := slot.Load(); known != nil && known.id == id {
		return known.key, nil
	}
	key, err := id.PublicKey()
	if err == nil {
		slot.Store(&checkedKey{id, key})
	}
	return key, err
}
