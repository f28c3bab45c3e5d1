package invite

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/fxamacker/cbor/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	sealPrefix  = "rl1."
	codeIDBytes = 4
	// cachedAgreements covers a full room and some who come and go.
	cachedAgreements = 2 * wire.MaxPeers
)

// ErrNotSealed reports a message that no known code opens.
var ErrNotSealed = errors.New("message is not sealed with a known code")

// Sealer hides the text of one peer's signals in one scope. A sealed message is
// still a valid Signaling v1 message of the same type. Only the target can open
// it, and only with the code. A Sealer is not safe for concurrent use.
type Sealer struct {
	key        *identity.Key
	scope      wire.Scope
	agreements *simplelru.LRU[identity.PeerID, []byte]
}

// NewSealer returns key's sealer for scope.
func NewSealer(key *identity.Key, scope wire.Scope) *Sealer {
	agreements, _ := simplelru.NewLRU[identity.PeerID, []byte](cachedAgreements, nil) // Fails only for a size below 1.
	return &Sealer{key, scope, agreements}
}

// Seal returns message as target alone can read it.
func (s *Sealer) Seal(message wire.Message, target identity.PeerID, code Code) (wire.Message, error) {
	aead, err := s.cipher(target, code)
	if err != nil {
		return wire.Message{}, err
	}
	text := []byte(message.SDP)
	if message.Type == wire.Candidate {
		if text, err = cbor.Marshal(message.Candidate); err != nil {
			return wire.Message{}, err
		}
	}
	raw := aead.Seal(binary.BigEndian.AppendUint32(nil, code.ID), nil, text, s.binding(message.Type, s.key.ID(), target))
	sealed := sealPrefix + base64.RawURLEncoding.EncodeToString(raw)
	if message.Type == wire.Candidate {
		return wire.Message{Type: message.Type, Candidate: wire.ICECandidate{Candidate: sealed}}, nil
	}
	return wire.Message{Type: message.Type, SDP: sealed}, nil
}

// Open reverses Seal, and says which of codes was used. A message that names
// none of them costs no key agreement.
func (s *Sealer) Open(message wire.Message, signer identity.PeerID, codes []Code) (wire.Message, Code, error) {
	sealed, ok := strings.CutPrefix(message.SDP+message.Candidate.Candidate, sealPrefix)
	raw, err := base64.RawURLEncoding.DecodeString(sealed)
	if !ok || err != nil || len(raw) < codeIDBytes {
		return wire.Message{}, Code{}, ErrNotSealed
	}
	for _, code := range codes {
		if code.ID != binary.BigEndian.Uint32(raw) {
			continue
		}
		aead, err := s.cipher(signer, code)
		if err != nil {
			break
		}
		text, err := aead.Open(nil, nil, raw[codeIDBytes:], s.binding(message.Type, signer, s.key.ID()))
		if err != nil {
			continue
		}
		opened := wire.Message{Type: message.Type}
		if message.Type != wire.Candidate {
			opened.SDP = string(text)
		} else if cbor.Unmarshal(text, &opened.Candidate) != nil {
			break
		}
		return opened, code, nil
	}
	return wire.Message{}, Code{}, ErrNotSealed
}

func (s *Sealer) cipher(peer identity.PeerID, code Code) (cipher.AEAD, error) {
	agreement, ok := s.agreements.Get(peer)
	if !ok {
		var err error
		if agreement, err = s.key.SharedSecret(peer); err != nil {
			return nil, err
		}
		s.agreements.Add(peer, agreement)
	}
	key, err := hkdf.Key(sha256.New, agreement, code.Secret[:], "roomlink seal 1 "+string(s.scope), 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// binding ties a ciphertext to its place. None of the parts can hold a space.
func (s *Sealer) binding(kind wire.MessageType, signer, target identity.PeerID) []byte {
	return fmt.Append(nil, s.scope, " ", signer, " ", target, " ", kind)
}
