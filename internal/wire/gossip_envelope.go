package wire

import (
	"bytes"
	"math"
	"reflect"

	"github.com/fxamacker/cbor/v2"

	"github.com/roomlink/roomlink/identity"
)

// Limits of a payload. Its own values lie at depth 1, and entries are counted
// over all of its maps and lists together.
const (
	maxGossipString  = 32768
	maxGossipDepth   = 8
	maxGossipEntries = 512
)

type envelopeCBOR struct {
	Nonce     []byte          `cbor:"nonce"`
	Payload   any             `cbor:"payload"`
	Signer    identity.PeerID `cbor:"signer"`
	Signature []byte          `cbor:"signature"`
	Timestamp int64           `cbor:"timestamp"`
}

// gossipDecoder's limits only stop early what payloadSize would refuse later.
var gossipDecoder = must(cbor.DecOptions{
	MaxNestedLevels:  maxGossipDepth + 2,
	MaxArrayElements: maxGossipEntries,
	MaxMapPairs:      maxGossipEntries,
	IndefLength:      cbor.IndefLengthForbidden,
	TagsMd:           cbor.TagsForbidden,
	IntDec:           cbor.IntDecConvertSignedOrFail,
	DefaultMapType:   reflect.TypeFor[map[string]any](),
}.DecMode())

// decodeEnvelope returns a message without its Payload, and the payload's map.
func decodeEnvelope(data []byte) (Gossip, map[string]any, error) {
	if len(data) > MaxGossipBytes {
		return Gossip{}, nil, malformed("a gossip message is at most 65536 bytes")
	}
	var e envelopeCBOR
	if gossipDecoder.Unmarshal(data, &e) != nil {
		return Gossip{}, nil, malformed("not a CBOR envelope within the limits")
	}
	payload, isMap := e.Payload.(map[string]any)
	if !isMap || len(e.Nonce) != len(Nonce{}) || len(e.Signature) != len(Gossip{}.signature) || !isName(e.Signer) || !isSafe(e.Timestamp) {
		return Gossip{}, nil, malformed("an envelope is a nonce, a payload, a signer, a signature and a timestamp")
	}
	if err := new(payloadSize).add(payload, 0); err != nil {
		return Gossip{}, nil, err
	}
	// A value has one DAG-CBOR form. Comparing with it refuses extra, missing and
	// repeated keys along with every other spelling.
	if !bytes.Equal(must(dagCBOR.Marshal(e)), data) {
		return Gossip{}, nil, malformed("not an envelope in DAG-CBOR")
	}
	message := Gossip{Signer: e.Signer, Timestamp: e.Timestamp, Nonce: Nonce(e.Nonce), signature: [64]byte(e.Signature)}
	message.signed = envelopeDigest(payload, message.Signer, message.Timestamp, message.Nonce)
	return message, payload, nil
}

func isSafe(number int64) bool { return -maxSafeInteger <= number && number <= maxSafeInteger }

// payloadSize holds a payload to the limits, and to the values that JSON has.
type payloadSize struct{ entries int }

func (s *payloadSize) add(value any, depth int) error {
	if depth > maxGossipDepth {
		return malformed("a payload nests at most 8 deep")
	}
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			if err := checkScalar(key); err != nil {
				return err
			}
			if err := s.addEntry(item, depth); err != nil {
				return err
			}
		}
	case []any:
		for _, item := range value {
			if err := s.addEntry(item, depth); err != nil {
				return err
			}
		}
	default:
		return checkScalar(value)
	}
	return nil
}

func (s *payloadSize) addEntry(item any, parentDepth int) error {
	if s.entries++; s.entries > maxGossipEntries {
		return malformed("a payload has at most 512 entries")
	}
	return s.add(item, parentDepth+1)
}

func checkScalar(value any) error {
	switch value := value.(type) {
	case nil, bool:
		return nil
	case string:
		if len(value) > maxGossipString {
			return malformed("gossip carries no string, such as an SDP, of more than 32768 bytes")
		}
		return nil
	case int64:
		if isSafe(value) {
			return nil
		}
	case float64:
		// JavaScript would sign a whole number as an integer.
		if _, whole := safeInteger(value); !whole && !math.IsNaN(value) && !math.IsInf(value, 0) {
			return nil
		}
	}
	return malformed("a payload holds only what JSON can")
}

// mapReader takes typed values from a decoded map, and remembers the first key
// that was absent or wrong.
type mapReader struct {
	values map[string]any
	wrong  string
}

func (m *mapReader) require(key string, ok bool) {
	if !ok && m.wrong == "" {
		m.wrong = key
	}
}

func (m *mapReader) err() error {
	if m.wrong != "" {
		return malformed(m.wrong + " is missing or out of range")
	}
	return nil
}

func readKey[T any](m *mapReader, key string) T {
	value, ok := m.values[key].(T)
	m.require(key, ok)
	return value
}

// readOptional returns nil for a key that is null or absent.
func readOptional[T any](m *mapReader, key string) *T {
	if m.values[key] == nil {
		return nil
	}
	return new(readKey[T](m, key))
}

func (m *mapReader) text(key string, valid func(string) bool) string {
	text := readKey[string](m, key)
	m.require(key, valid(text))
	return text
}

func (m *mapReader) peer(key string) identity.PeerID { return identity.PeerID(m.text(key, isName)) }

func (m *mapReader) integer(key string, least, most int64) int64 {
	number := readKey[int64](m, key)
	m.require(key, least <= number && number <= most)
	return number
}
