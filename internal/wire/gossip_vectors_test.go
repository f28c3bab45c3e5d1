package wire

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/mr-tron/base58"

	"github.com/roomlink/roomlink/identity"
)

type gossipHex []byte

func (h *gossipHex) UnmarshalText(text []byte) (err error) {
	*h, err = hex.DecodeString(string(text))
	return err
}

func loadGossip(t testing.TB, name string, into any) {
	data, err := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("ROOMLINK_VECTORS"), "../../testdata/vectors"), name))
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

type gossipVectors struct {
	ChainID         string `json:"chainId"`
	RoomsTopic      string `json:"roomsTopic"`
	LedgerAddresses []struct {
		Name       string `json:"name"`
		Address    string `json:"ledgerAddress"`
		RoomsTopic string `json:"roomsTopic"`
	} `json:"ledgerAddresses"`
	SignalingTopics []struct {
		Scope Scope  `json:"scope"`
		Topic string `json:"topic"`
	} `json:"signalingTopics"`
	Cases []gossipCase `json:"cases"`
}

type gossipCase struct {
	Name      string    `json:"name"`
	Topic     string    `json:"topic"`
	From      string    `json:"from"`
	Now       int64     `json:"now"`
	Verdict   string    `json:"verdict"`
	Ours      string    `json:"ours"`
	Quirk     bool      `json:"quirk"`
	Canonical bool      `json:"canonical"`
	Data      gossipHex `json:"dataHex"`
	Seed      gossipHex `json:"seedHex"`
	Digest    gossipHex `json:"digestHex"`
	Recipe    struct {
		Parts []struct {
			Bytes gossipHex `json:"hex"`
			Count int       `json:"count"`
		} `json:"parts"`
	} `json:"recipe"`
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
	var file gossipVectors
	loadGossip(t, "gossip.json", &file)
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
	key := identity.FromSeed([32]byte(c.Seed))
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
	var file struct {
		ChainID string `json:"chainId"`
		Cases   []struct {
			Name      string          `json:"name"`
			Seed      gossipHex       `json:"seedHex"`
			Scope     Scope           `json:"scope"`
			Target    identity.PeerID `json:"target"`
			Timestamp int64           `json:"timestamp"`
			Nonce     gossipHex       `json:"nonceHex"`
			Message   struct {
				Type      MessageType `json:"type"`
				SDP       string      `json:"sdp"`
				Candidate struct {
					Candidate        string  `json:"candidate"`
					SDPMid           *string `json:"sdpMid"`
					SDPMLineIndex    *uint64 `json:"sdpMLineIndex"`
					UsernameFragment *string `json:"usernameFragment"`
				} `json:"candidate"`
			} `json:"message"`
			Gossip struct {
				Topic      string    `json:"topic"`
				Data       gossipHex `json:"dataHex"`
				Normalized gossipHex `json:"normalizedDataHex"`
			} `json:"gossip"`
		} `json:"cases"`
	}
	loadGossip(t, "signal.json", &file)
	if len(file.Cases) == 0 {
		t.Fatal("signal.json has no cases")
	}
	root := Root(open4wdPrefix + file.ChainID)
	for _, c := range file.Cases {
		if c.Gossip.Data == nil {
			continue // A signal that only a WebSocket can carry.
		}
		t.Run(c.Name, func(t *testing.T) {
			key, now := identity.FromSeed([32]byte(c.Seed)), time.UnixMilli(c.Timestamp)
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
