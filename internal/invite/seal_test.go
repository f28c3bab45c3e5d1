package invite

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const scope = wire.Scope("room:" + room)

var (
	alice, bob, carol = identity.FromSeed([32]byte{1}), identity.FromSeed([32]byte{2}), identity.FromSeed([32]byte{3})

	offer     = wire.Message{Type: wire.Offer, SDP: "v=0 192.0.2.1"}
	candidate = wire.Message{Type: wire.Candidate, Candidate: wire.ICECandidate{Candidate: "candidate:1 192.0.2.1", SDPMid: new("0")}}
)

func seal(t testing.TB, message wire.Message, code Code) wire.Message {
	t.Helper()
	sealed, err := NewSealer(alice, scope).Seal(message, bob.ID(), code)
	if err != nil {
		t.Fatal(err)
	}
	return sealed
}

func TestSealedMessagesOpenAndStayValid(t *testing.T) {
	code := NewCode()
	for _, message := range []wire.Message{offer, candidate} {
		sealed := seal(t, message, code)
		if text := sealed.SDP + sealed.Candidate.Candidate; strings.Contains(text, "192.0.2.1") || reflect.DeepEqual(sealed, seal(t, message, code)) {
			t.Errorf("%q shows the address, or repeats", text)
		}
		opened, used, err := NewSealer(bob, scope).Open(sealed, alice.ID(), []Code{NewCode(), code})
		if err != nil || used != code || !reflect.DeepEqual(opened, message) {
			t.Errorf("got %+v, %v, %v", opened, used, err)
		}
	}
}

func TestSealIsBoundToItsPlace(t *testing.T) {
	code := NewCode()
	sealed := seal(t, offer, code)
	for name, test := range map[string]struct {
		opener  *Sealer
		message wire.Message
		signer  *identity.Key
		code    Code
	}{
		"another invitee": {NewSealer(carol, scope), sealed, alice, code},
		"another signer":  {NewSealer(bob, scope), sealed, carol, code},
		"reflected":       {NewSealer(alice, scope), sealed, bob, code},
		"another scope":   {NewSealer(bob, "room:00000000-0000-4000-8000-000000000000"), sealed, alice, code},
		"another secret":  {NewSealer(bob, scope), sealed, alice, Code{ID: code.ID}},
		"another type":    {NewSealer(bob, scope), wire.Message{Type: wire.Answer, SDP: sealed.SDP}, alice, code},
		"not sealed":      {NewSealer(bob, scope), offer, alice, code},
	} {
		if _, _, err := test.opener.Open(test.message, test.signer.ID(), []Code{test.code}); !errors.Is(err, ErrNotSealed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzOpen(f *testing.F) {
	code := Code{ID: 7}
	f.Add(seal(f, offer, code).SDP)
	f.Add("rl1.AAAABw")
	opener := NewSealer(bob, scope)
	f.Fuzz(func(t *testing.T, text string) {
		if opened, _, err := opener.Open(wire.Message{Type: wire.Offer, SDP: text}, alice.ID(), []Code{code}); err == nil && opened.SDP != offer.SDP {
			t.Fatalf("%q opened as %q", text, opened.SDP)
		}
	})
}
