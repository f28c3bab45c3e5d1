package wire

import (
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/identity"
)

func TestGossipPayloadLimits(t *testing.T) {
	nested := func(depth int) any {
		var value any = 1
		for range depth - 1 {
			value = []any{value}
		}
		return value
	}
	const ownEntries = 4
	for name, c := range map[string]struct {
		extra any
		valid bool
	}{
		"depth 8":           {nested(8), true},
		"depth 9":           {nested(9), false},
		"512 entries":       {make([]any, 512-ownEntries), true},
		"513 entries":       {make([]any, 513-ownEntries), false},
		"a long key":        {map[string]any{strings.Repeat("k", 32769): 1}, false},
		"a numeric key":     {map[int]any{1: 1}, false},
		"a fraction":        {1.5, true},
		"a whole float":     {2.0, false},
		"not a number":      {math.NaN(), false},
		"an unsafe integer": {int64(1) << 53, false},
	} {
		payload := RoomClose{NewRoomID(), Expired}.payload().(map[string]any)
		payload["x"] = c.extra
		data := must(dagCBOR.Marshal(envelopeCBOR{make([]byte, 16), payload, "signer", make([]byte, 64), 0}))
		if _, err := DefaultRoot.Decode(DefaultRoot.RoomsTopic(), data); (err == nil) != c.valid {
			t.Errorf("%s: error = %v", name, err)
		}
	}
}

func TestGossipSeatsDependOnTheRoot(t *testing.T) {
	key := identity.Generate()
	for root, most := range map[Root]int{DefaultRoot: 64, "/open4wd/zChain": 8} {
		for seats, valid := range map[int]bool{1: false, 2: true, most: true, most + 1: false} {
			announce := RoomAnnounce{Room: NewRoomID(), Host: key.ID(), Version: "1", Track: "t", MaxPlayers: seats, State: "waiting", TTL: 1}
			if _, err := root.EncodeRoom(key, announce, time.Now(), NewNonce()); (err == nil) != valid {
				t.Errorf("%d seats under %s: error = %v", seats, root, err)
			}
		}
	}
}

func TestGossipRefusesAnSDPThatOnlyAWebSocketCarries(t *testing.T) {
	key := identity.Generate()
	signal, err := SignSignal(key, NewRoomID().Scope(), key.ID(), Message{Type: Offer, SDP: strings.Repeat("a", 40<<10)}, time.Now(), NewNonce())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := DefaultRoot.EncodeSignal(signal); !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), "32768") {
		t.Errorf("error = %v, want one that names the limit", err)
	}
}

// FuzzGossipDecode checks that whatever decodes survives being encoded again.
func FuzzGossipDecode(f *testing.F) {
	file, root := loadGossipVectors(f)
	for _, c := range file.Cases {
		f.Add(c.Topic, []byte(c.Data))
	}
	key := identity.Generate()
	f.Fuzz(func(t *testing.T, topic string, data []byte) {
		first, err := root.Decode(topic, data)
		if err != nil {
			if !errors.Is(err, ErrMalformed) {
				t.Fatalf("error = %v, want ErrMalformed", err)
			}
			return
		}
		signal, isSignal := first.Payload.(Signal)
		if isSignal {
			data, err = root.EncodeSignal(signal)
			signal.variant = nil
			first.Payload = signal
		} else {
			data, err = root.EncodeRoom(key, first.Payload.(RoomPayload), time.UnixMilli(0), first.Nonce)
		}
		if err != nil {
			t.Fatal(err)
		}
		second, err := root.Decode(topic, data)
		if signal, ok := second.Payload.(Signal); ok {
			signal.variant = nil
			second.Payload = signal
		}
		if err != nil || !reflect.DeepEqual(first.Payload, second.Payload) {
			t.Fatalf("%+v became %+v (%v)", first.Payload, second.Payload, err)
		}
	})
}

// FuzzNames checks that each name that is accepted has one spelling.
func FuzzNames(f *testing.F) {
	for _, text := range []string{
		"/my-game", "/orbitdb/zdpuAxKCBsAKQpEw456S49oVDkWJ9PZa44KGRfVBWHiXN3UH8", DefaultRoot.ScopeTopic(NewRoomID().Scope()),
		strings.Repeat("ab", 32), libp2pKeyPrefix + string(must(frameSigner.ID().PublicKey())),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if root, err := ParseRoot(text); err == nil {
			if again, err := ParseRoot(string(root)); err != nil || again != root {
				t.Errorf("the root %q became %q, %v", root, again, err)
			}
		}
		if scope, ok := DefaultRoot.ScopeOf(text); ok && (DefaultRoot.ScopeTopic(scope) != text || string(scope) != strings.ToLower(string(scope))) {
			t.Errorf("the scope is %q", scope)
		}
		if id := new(TokenID); id.UnmarshalText([]byte(text)) == nil && string(must(id.MarshalText())) != text {
			t.Errorf("the token's id is %x", id[:])
		}
		if key, err := SourceOf([]byte(text)).PublicKey(); err == nil && libp2pKeyPrefix+string(key) != text {
			t.Errorf("the source's key is %x", key)
		}
	})
}
