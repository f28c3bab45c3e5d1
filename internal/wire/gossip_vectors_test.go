package wire

import (
	"bytes"
	"cmp"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/mr-tron/base58"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/vectors"
)

type gossipVectors struct {
	ChainID         string
	RoomsTopic      string
	LedgerAddresses []struct {
		Name       string
		Address    string `json:"ledgerAddress"`
		RoomsTopic string
	}
	SignalingTopics []struct {
		Scope Scope
		Topic string
	}
	Cases []gossipCase
}

type gossipCase struct {
	Name      string
	Topic     string
	From      string
	Now       int64
	Verdict   string
	Ours      string
	Quirk     bool
	Canonical bool
	Data      vectors.Hex `json:"dataHex"`
	Seed      vectors.Hex `json:"seedHex"`
	Digest    vectors.Hex `json:"digestHex"`
	Recipe    struct {
		Parts []struct {
			Bytes vectors.Hex `json:"hex"`
			Count int
		}
	}
}

func (c gossipCase) data() []byte {
	data := bytes.Clone(c.Data)
	for _, part := range c.Recipe.Parts {
		data = append(data, bytes.Repeat(part.Bytes, part.Count)...)
	}
	return data
}

// source reads From, which may be in either spelling of a key.
func (c gossipCase) source() identity.PeerID {
	if strings.HasPrefix(c.From, "z") {
		return identity.PeerID(c.From)
	}
	raw, _ := base58.Decode(c.From)
	return SourceOf(raw)
}

func loadGossipVectors(t testing.TB) (gossipVectors, Root) {
	t.Helper()
	file := vectors.Load[gossipVectors](t, "gossip.json")
	if len(file.Cases) == 0 {
		t.Fatal("gossip.json has no cases")
	}
	return file, Root(open4wdPrefix + file.ChainID)
}

func TestGossipTopicVectors(t *testing.T) {
	file, root := loadGossipVectors(t)
	if got := root.RoomsTopic(); got != file.RoomsTopic {
		t.Errorf("rooms topic = %q, want %q", got, file.RoomsTopic)
	}
	for _, c := range file.SignalingTopics {
		if scope, ok := root.ScopeOf(c.Topic); !ok || scope != c.Scope || root.ScopeTopic(c.Scope) != c.Topic {
			t.Errorf("%s and %s do not map to each other", c.Scope, c.Topic)
		}
	}
	for _, c := range file.LedgerAddresses {
		got := ""
		if root, err := ParseRoot(c.Address); err == nil && strings.HasPrefix(string(root), open4wdPrefix) {
			got = root.RoomsTopic()
		}
		if got != c.RoomsTopic {
			t.Errorf("%s: rooms topic = %q, want %q", c.Name, got, c.RoomsTopic)
		}
	}
}

func TestGossipVectors(t *testing.T) {
	file, root := loadGossipVectors(t)
	for _, c := range file.Cases {
		t.Run(c.Name, func(t *testing.T) {
			message, err := root.Decode(c.Topic, c.data())
			if err == nil {
				err = message.Verify(c.source(), time.UnixMilli(c.Now))
			}
			if want := cmp.Or(c.Ours, c.Verdict); (err == nil) != (want == "accept") && (!c.Quirk || err == nil) {
				t.Fatalf("error = %v, want the verdict %s", err, want)
			}
			if err != nil {
				return
			}
			if c.Digest != nil && !bytes.Equal(message.signed[:], c.Digest) {
				t.Errorf("digest = %x, want %x", message.signed, []byte(c.Digest))
			}
			if signal, ok := message.Payload.(Signal); ok {
				if err := signal.Verify(time.UnixMilli(c.Now)); err != nil {
					t.Errorf("the signal does not verify by itself: %v", err)
				}
			}
			if c.Canonical && c.Seed != nil {
				checkGossipEncoding(t, root, c, message)
			}
		})
	}
}

// checkGossipEncoding signs the decoded payload afresh and compares the bytes.
func checkGossipEncoding(t *testing.T, root Root, c gossipCase, message Gossip) {
	t.Helper()
	key := c.Seed.Key()
	_, asSent, err := decodeEnvelope(c.data())
	if err != nil {
		t.Fatal(err)
	}
	var typed map[string]any
	if err := gossipDecoder.Unmarshal(must(dagCBOR.Marshal(message.Payload.payload())), &typed); err != nil {
		t.Fatal(err)
	}
	var got []byte
	signal, isSignal := message.Payload.(Signal)
	switch {
	case !reflect.DeepEqual(gossipShape(typed), gossipShape(asSent)):
		// Our types cannot hold this payload's keys, so the envelope alone is checked.
		signature := envelopeDigest(asSent, key.ID(), message.Timestamp, message.Nonce).sign(key)
		got, err = root.encode(c.Topic, envelopeCBOR{message.Nonce[:], asSent, key.ID(), signature[:], message.Timestamp})
	case isSignal:
		signal.Signature = signal.digest().sign(key)
		got, err = root.EncodeSignal(signal)
	default:
		got, err = root.EncodeRoom(key, message.Payload.(RoomPayload), time.UnixMilli(message.Timestamp), message.Nonce)
	}
	if err != nil || !bytes.Equal(got, c.data()) {
		t.Errorf("encoded %x (%v), want %x", got, err, c.data())
	}
}

// gossipShape returns a map's keys, and those of the maps inside it.
func gossipShape(value any) map[string]any {
	values, _ := value.(map[string]any)
	shape := map[string]any{}
	for key, item := range values {
		shape[key] = gossipShape(item)
	}
	return shape
}

func TestGossipSignalVectors(t *testing.T) {
	type signalFile struct {
		ChainID string
		Cases   []struct {
			Name      string
			Seed      vectors.Hex `json:"seedHex"`
			Scope     Scope
			Target    identity.PeerID
			Timestamp int64
			Nonce     vectors.Hex `json:"nonceHex"`
			Message   struct {
				Type      MessageType
				SDP       string
				Candidate struct {
					Candidate        string
					SDPMid           *string
					SDPMLineIndex    *uint64
					UsernameFragment *string
				}
			}
			Gossip struct {
				Topic      string
				Data       vectors.Hex `json:"dataHex"`
				Normalized vectors.Hex `json:"normalizedDataHex"`
			}
		}
	}
	file := vectors.Load[signalFile](t, "signal.json")
	if len(file.Cases) == 0 {
		t.Fatal("signal.json has no cases")
	}
	root := Root(open4wdPrefix + file.ChainID)
	for _, c := range file.Cases {
		if c.Gossip.Data == nil {
			continue // A signal that only a WebSocket can carry.
		}
		t.Run(c.Name, func(t *testing.T) {
			key, now := c.Seed.Key(), time.UnixMilli(c.Timestamp)
			message := Message{c.Message.Type, c.Message.SDP, ICECandidate(c.Message.Candidate)}
			signal, err := SignSignal(key, c.Scope, c.Target, message, now, Nonce(c.Nonce))
			if err != nil {
				t.Fatal(err)
			}
			ours := c.Gossip.Normalized
			if ours == nil {
				ours = c.Gossip.Data
			}
			if got, err := root.EncodeSignal(signal); err != nil || !bytes.Equal(got, ours) {
				t.Errorf("encoded %x (%v), want %x", got, err, []byte(ours))
			}
			for _, data := range [][]byte{c.Gossip.Data, ours} {
				decoded, err := root.Decode(c.Gossip.Topic, data)
				if err != nil {
					t.Fatal(err)
				}
				got := decoded.Payload.(Signal)
				if err := cmp.Or(decoded.Verify(key.ID(), now), got.Verify(now)); err != nil {
					t.Error(err)
				}
				if got.Target != c.Target || !reflect.DeepEqual(got.Message, message) {
					t.Errorf("decoded %+v, want %+v", got, signal)
				}
				if got.Target = "another"; got.Verify(now) == nil {
					t.Error("the signal still verifies after a change")
				}
			}
		})
	}
}
