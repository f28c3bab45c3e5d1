package wire

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/vectors"
)

func TestProofVectors(t *testing.T) {
	type proofCase struct {
		vectors.Case
		SeedHex, Nonce, DigestHex, SignatureHex vectors.Hex
		PeerID                                  identity.PeerID
		Room, Frame, HTTPBody                   string
		Timestamp                               int64
	}
	file := vectors.LoadBundled[struct{ Cases []proofCase }](t, "register.json")
	vectors.Each(t, file.Cases, func(t *testing.T, c proofCase) {
		now := time.UnixMilli(c.Timestamp)
		proof := SignProof(c.SeedHex.Key(), c.Room, now, Nonce(c.Nonce))
		if proof.digest(c.PeerID, c.Room) != digest(c.DigestHex) || proof.Signature != [64]byte(c.SignatureHex) {
			t.Errorf("digest or signature differs: %+v", proof)
		}
		if err := proof.Verify(c.PeerID, c.Room, now); err != nil {
			t.Error(err)
		}
		if c.Room != TURNRoom {
			checkFrameBytes(t, Register{c.PeerID, c.PeerID, &proof}, c.Frame)
			return
		}
		request := TokenRequest{c.PeerID, proof}
		if body := EncodeTokenRequest(request); string(body) != c.HTTPBody {
			t.Errorf("body\n got %s\nwant %s", body, c.HTTPBody)
		}
		if parsed, err := ParseTokenRequest([]byte(c.HTTPBody)); err != nil || parsed != request {
			t.Errorf("parsed %+v, %v", parsed, err)
		}
	})
}

func TestSignalFrameVectors(t *testing.T) {
	type signalCase struct {
		vectors.Case
		SeedHex, NonceHex, DigestHex, SignatureHex vectors.Hex
		Scope                                      Scope
		Target                                     identity.PeerID
		Timestamp                                  int64
		Message                                    Message
		Frame, FrameNullsOmitted                   string
	}
	file := vectors.Load[struct{ Cases []signalCase }](t, "signal.json")
	vectors.Each(t, file.Cases, func(t *testing.T, c signalCase) {
		now := time.UnixMilli(c.Timestamp)
		signal, err := SignSignal(c.SeedHex.Key(), c.Scope, c.Target, c.Message, now, Nonce(c.NonceHex))
		if err != nil {
			t.Fatal(err)
		}
		if signal.digest() != digest(c.DigestHex) || signal.Signature != [64]byte(c.SignatureHex) {
			t.Errorf("digest or signature differs: %+v", signal)
		}
		if err := signal.Verify(now); err != nil {
			t.Error(err)
		}
		checkFrameBytes(t, signal, c.Frame)
		if c.FrameNullsOmitted != "" {
			checkParsesTo(t, c.FrameNullsOmitted, signal)
		}
	})
}

type frameCase struct {
	vectors.Case
	Frame, Verdict, Room string
	Recipe               *vectors.Recipe
	Type                 frameType
	Now                  int64
	Verified             *bool
	DigestHex            vectors.Hex
}

func TestFrameVectors(t *testing.T) {
	file := vectors.Load[struct{ Cases []frameCase }](t, "frames.json")
	vectors.Each(t, file.Cases, func(t *testing.T, c frameCase) {
		frame, err := ParseFrame(c.Recipe.Or(t, c.Frame))
		if err != nil && !errors.Is(err, ErrMalformed) {
			t.Errorf("%v is not ErrMalformed", err)
		}
		verified := frameVerifies(frame, c.Room, time.UnixMilli(c.Now))
		if want := c.Verified != nil && *c.Verified; verified && !want || want && !verified && !c.Quirk {
			t.Errorf("verified = %v, want %v", verified, want)
		}
		if c.Quirk {
			return
		}
		if (err == nil) != (c.Verdict == "accept") {
			t.Fatalf("error = %v, want %s", err, c.Verdict)
		}
		if err == nil && typeOfFrame(t, frame) != c.Type {
			t.Errorf("parsed a %T, want %s", frame, c.Type)
		}
		if signal, ok := frame.(Signal); ok && c.DigestHex != nil && signal.digest() != digest(c.DigestHex) {
			t.Errorf("digest = %x, want %x", signal.digest(), c.DigestHex)
		}
	})
}

func frameVerifies(frame Frame, room string, now time.Time) bool {
	switch frame := frame.(type) {
	case Signal:
		return frame.Verify(now) == nil
	case Register:
		return frame.Proof != nil && frame.Proof.Verify(frame.PeerID, room, now) == nil
	default:
		return false
	}
}

func typeOfFrame(t *testing.T, frame Frame) frameType {
	t.Helper()
	data, err := EncodeFrame(frame)
	var head controlJSON[any]
	if err != nil || json.Unmarshal(data, &head) != nil {
		t.Fatalf("encoded %q, %v", data, err)
	}
	return head.Type
}

func checkFrameBytes(t *testing.T, frame Frame, want string) {
	t.Helper()
	if data, err := EncodeFrame(frame); err != nil || !bytes.Equal(data, []byte(want)) {
		t.Errorf("encoded (%v)\n got %s\nwant %s", err, data, want)
	}
	checkParsesTo(t, want, frame)
}

func checkParsesTo(t *testing.T, data string, want Frame) {
	t.Helper()
	if frame, err := ParseFrame([]byte(data)); err != nil || !reflect.DeepEqual(frame, want) {
		t.Errorf("parsed (%v)\n got %+v\nwant %+v", err, frame, want)
	}
}
