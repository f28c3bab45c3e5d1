package wire

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/vectors"
)

const frameScope Scope = "room:123e4567-e89b-42d3-a456-426614174000"

var (
	frameSigner = identity.FromSeed([32]byte{1})
	frameTarget = identity.FromSeed([32]byte{2}).ID()
	frameTime   = time.UnixMilli(1_700_000_000_000)
)

func signedFrame(tb testing.TB, m Message) Signal {
	tb.Helper()
	signal, err := SignSignal(frameSigner, frameScope, frameTarget, m, frameTime, NewNonce())
	if err != nil {
		tb.Fatal(err)
	}
	return signal
}

func TestControlFrameBytes(t *testing.T) {
	for want, frame := range map[string]Frame{
		`{"type":"register","sender":"a","payload":{"peerId":"b"}}`:                Register{Sender: "a", PeerID: "b"},
		`{"type":"room-state","sender":"server","payload":{"peers":["a","b"]}}`:    RoomState{[]identity.PeerID{"a", "b"}},
		`{"type":"peer-joined","sender":"server","payload":{"peerId":"a"}}`:        PeerJoined{"a"},
		`{"type":"peer-left","sender":"server","payload":{"peerId":"a"}}`:          PeerLeft{"a"},
		`{"type":"leave","sender":"a","payload":{}}`:                               Leave{"a"},
		`{"type":"error","sender":"server","payload":{"code":"room-full"}}`:        Error{Code: CodeRoomFull},
		`{"type":"error","sender":"server","payload":{"code":"x","message":"<y"}}`: Error{"x", "<y"},
	} {
		checkFrameBytes(t, frame, want)
	}
}

func TestControlFramesIgnoreASignalsKeys(t *testing.T) {
	checkParsesTo(t, `{"scope":1,"message":null,"type":"leave","sender":"a","payload":{"peerId":7}}`, Leave{"a"})
}

func TestParseFrameRefusesNullForAbsent(t *testing.T) {
	offer := string(must(EncodeFrame(signedFrame(t, Message{Type: Offer, SDP: "v=0"}))))
	for _, data := range []string{
		strings.Replace(offer, `"v=0"`, `"v=0","candidate":null`, 1),
		strings.Replace(offer, `1700000000000`, `null`, 1),
		strings.Replace(offer, `"timestamp":1700000000000,`, ``, 1),
		`{"type":"error","sender":"server","payload":{"code":"x","message":null}}`,
		`{"type":"room-state","sender":"server","payload":{"peers":[null]}}`,
		`{"type":"room-state","sender":"server","payload":{"peers":["a"],"recommendedSource":null}}`,
	} {
		if frame, err := ParseFrame([]byte(data)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s gave %+v, %v", data, frame, err)
		}
	}
}

func TestEncodeFrameRefusesWhatReceiversDrop(t *testing.T) {
	for _, frame := range []Frame{Register{}, PeerJoined{}, Leave{}, Error{}, Signal{}, RoomState{make([]identity.PeerID, 1)}} {
		if _, err := EncodeFrame(frame); !errors.Is(err, ErrMalformed) {
			t.Errorf("%#v: %v", frame, err)
		}
	}
	doubledByEscapes := signedFrame(t, Message{Type: Offer, SDP: strings.Repeat("\n", MaxSDPBytes)})
	if _, err := EncodeFrame(doubledByEscapes); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}

func TestSignSignalRefusesInvalidMessages(t *testing.T) {
	for name, m := range map[string]Message{
		"no type":            {SDP: "v=0"},
		"not UTF-8":          {Type: Offer, SDP: "\xff"},
		"offer and more":     {Type: Offer, SDP: "v=0", Candidate: ICECandidate{Candidate: "c"}},
		"candidate and more": {Type: Candidate, SDP: "v=0", Candidate: ICECandidate{Candidate: "c"}},
		"astral candidate":   {Type: Candidate, Candidate: ICECandidate{Candidate: strings.Repeat("😀", 2049)}},
		"huge index":         {Type: Candidate, Candidate: ICECandidate{Candidate: "c", SDPMLineIndex: new(uint64(1 << 53))}},
	} {
		if _, err := SignSignal(frameSigner, frameScope, frameTarget, m, frameTime, Nonce{}); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestVerifyNamesTheCause(t *testing.T) {
	signal := signedFrame(t, Message{Type: Offer, SDP: "v=0"})
	if err := signal.Verify(frameTime.Add(time.Minute)); !errors.Is(err, ErrStale) {
		t.Errorf("old signal: %v", err)
	}
	signal.Target = signal.Signer
	if err := signal.Verify(frameTime); !errors.Is(err, ErrBadSignature) {
		t.Errorf("redirected signal: %v", err)
	}
	proof := SignProof(frameSigner, TURNRoom, frameTime, NewNonce())
	if err := proof.Verify("nobody", TURNRoom, frameTime); !errors.Is(err, ErrBadSignature) {
		t.Errorf("proof of no key: %v", err)
	}
}

func FuzzParseFrame(f *testing.F) {
	for _, c := range vectors.LoadBundled[struct{ Cases []frameCase }](f, "frames.json").Cases {
		f.Add([]byte(c.Frame))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := ParseFrame(data)
		if err != nil {
			if frame != nil || !errors.Is(err, ErrMalformed) {
				t.Fatalf("got %+v, %v", frame, err)
			}
			return
		}
		encoded, err := EncodeFrame(frame)
		if err != nil {
			t.Fatal(err)
		}
		checkParsesTo(t, string(encoded), frame)
	})
}

func TestEarlyHeader(t *testing.T) {
	frames := [][]byte{[]byte(`{"a":"é\n"}`), {0xff, 0xfe, '.'}}
	value, ok := EncodeEarly(frames)
	if decoded, err := DecodeEarly(value); !ok || err != nil || !reflect.DeepEqual(decoded, frames) {
		t.Errorf("%q decoded to %q, %v", value, decoded, err)
	}
	for size, want := range map[int]bool{0: false, 3072: true, 3073: false} {
		if _, ok := EncodeEarly([][]byte{make([]byte, size)}); ok != want {
			t.Errorf("a frame of %d bytes fits = %v", size, ok)
		}
	}
	for _, bad := range []string{"", "YQ.", "YQ==", "{}", strings.Repeat("A", 4100), strings.Repeat("YQ.", 8) + "YQ"} {
		if _, err := DecodeEarly(bad); !errors.Is(err, ErrMalformed) {
			t.Errorf("%.20q: %v", bad, err)
		}
	}
}

func FuzzDecodeEarly(f *testing.F) {
	f.Add("e30.YQ")
	f.Fuzz(func(t *testing.T, value string) {
		frames, err := DecodeEarly(value)
		if err != nil {
			return
		}
		encoded, ok := EncodeEarly(frames)
		if again, err := DecodeEarly(encoded); !ok || err != nil || !reflect.DeepEqual(again, frames) {
			t.Fatalf("%q became %q, %v", frames, again, err)
		}
	})
}
