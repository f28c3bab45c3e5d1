// Package identity holds a player's Ed25519 key, the peer id that names it,
// and the file that keeps it between runs.
package identity

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha512"
	"errors"
	"fmt"
	"strings"
	"sync"

	"filippo.io/edwards25519"
	"github.com/mr-tron/base58"
)

// ErrInvalidPeerID reports text that does not name a usable Ed25519 key.
var ErrInvalidPeerID = errors.New("invalid peer id")

const (
	multibaseBase58   = "z"
	multicodecEd25519 = "\xed\x01"
	peerIDLength      = 48
)

// PeerID names a peer by its public key, as in "z6Mk…". Each key has exactly
// one spelling, so ids compare with ==.
type PeerID string

// ParsePeerID checks that text is a peer id in its one exact spelling.
func ParsePeerID(text string) (PeerID, error) {
	if _, err := PeerID(text).point(); err != nil {
		return "", err
	}
	return PeerID(text), nil
}

// PeerIDOf returns the id of a public key. It does not validate the key.
func PeerIDOf(key ed25519.PublicKey) PeerID {
	return PeerID(multibaseBase58 + base58.Encode(append([]byte(multicodecEd25519), key...)))
}

// PublicKey returns the key that id names. It refuses keys that are off the
// curve, of small order or not canonical.
func (id PeerID) PublicKey() (ed25519.PublicKey, error) {
	point, err := id.point()
	if err != nil {
		return nil, err
	}
	return point.Bytes(), nil
}

// Short returns the id's last eight characters, for display only.
func (id PeerID) Short() string { return string(id[max(0, len(id)-8):]) }

func (id PeerID) point() (*edwards25519.Point, error) {
	digits, ok := strings.CutPrefix(string(id), multibaseBase58)
	if !ok || len(id) != peerIDLength {
		return nil, fmt.Errorf("%w: want %d characters starting with z6Mk", ErrInvalidPeerID, peerIDLength)
	}
	raw, err := base58.Decode(digits)
	key, ok := bytes.CutPrefix(raw, []byte(multicodecEd25519))
	if err != nil || !ok {
		return nil, fmt.Errorf("%w: not a base58 Ed25519 key", ErrInvalidPeerID)
	}
	point, err := new(edwards25519.Point).SetBytes(key)
	if err != nil || !bytes.Equal(point.Bytes(), key) {
		return nil, fmt.Errorf("%w: not a canonical curve point", ErrInvalidPeerID)
	}
	if new(edwards25519.Point).MultByCofactor(point).Equal(edwards25519.NewIdentityPoint()) == 1 {
		return nil, fmt.Errorf("%w: key of small order", ErrInvalidPeerID)
	}
	return point, nil
}

// Key is a player's private key. It is immutable, and prints as its peer id.
type Key struct {
	id PeerID
	// A function, because fmt follows even a pointer when a verb does not fit.
	private   func() ed25519.PrivateKey
	agreement func() (*ecdh.PrivateKey, error)
}

// Generate returns a fresh random key.
func Generate() *Key {
	var seed [ed25519.SeedSize]byte
	rand.Read(seed[:])
	return FromSeed(seed)
}

// FromSeed returns the key that seed determines.
func FromSeed(seed [ed25519.SeedSize]byte) *Key {
	private := ed25519.NewKeyFromSeed(seed[:])
	return &Key{
		agreement: sync.OnceValues(func() (*ecdh.PrivateKey, error) {
			scalar := sha512.Sum512(seed[:])
			return ecdh.X25519().NewPrivateKey(scalar[:32])
		}),
		id:      PeerIDOf(ed25519.PublicKey(private[ed25519.SeedSize:])),
		private: func() ed25519.PrivateKey { return private },
	}
}

// ID returns the key's peer id.
func (k *Key) ID() PeerID { return k.id }

// String returns the peer id, never the secret.
func (k *Key) String() string { return string(k.id) }

// Sign returns the Ed25519 signature of message.
func (k *Key) Sign(message []byte) []byte { return ed25519.Sign(k.private(), message) }

// PrivateKey returns a copy of the secret, for libraries that need the same key.
func (k *Key) PrivateKey() ed25519.PrivateKey { return bytes.Clone(k.private()) }

// SharedSecret returns the X25519 agreement between k and peer, which both
// compute alike. Pass it through a key derivation function before use.
func (k *Key) SharedSecret(peer PeerID) ([]byte, error) {
	point, err := peer.point()
	if err != nil {
		return nil, err
	}
	public, err := ecdh.X25519().NewPublicKey(point.BytesMontgomery())
	if err != nil {
		return nil, err
	}
	private, err := k.agreement()
	if err != nil {
		return nil, err
	}
	return private.ECDH(public)
}
