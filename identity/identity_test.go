package identity_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/vectors"
)

type identityCase struct {
	vectors.Case
	SeedHex, PublicKeyHex vectors.Hex
	PeerID                string
	Accepted              bool
}

func TestIdentityVectors(t *testing.T) {
	file := vectors.LoadBundled[struct{ Identities, Refused, EdgeKeys []identityCase }](t, "identities.json")
	vectors.Each(t, file.Identities, func(t *testing.T, c identityCase) {
		id := c.SeedHex.Key().ID()
		if public, err := id.PublicKey(); string(id) != c.PeerID || err != nil || !bytes.Equal(public, c.PublicKeyHex) {
			t.Errorf("got %s, %x, %v", id, public, err)
		}
	})
	vectors.Each(t, append(file.Refused, file.EdgeKeys...), func(t *testing.T, c identityCase) {
		if _, err := identity.ParsePeerID(c.PeerID); errors.Is(err, identity.ErrInvalidPeerID) == c.Accepted {
			t.Errorf("error = %v, want accepted = %v", err, c.Accepted)
		}
	})
}

func FuzzParsePeerID(f *testing.F) {
	f.Add(string(identity.FromSeed([32]byte{}).ID()))
	f.Fuzz(func(t *testing.T, text string) {
		id, err := identity.ParsePeerID(text)
		if err != nil {
			return
		}
		if public, err := id.PublicKey(); err != nil || identity.PeerIDOf(public) != id {
			t.Fatalf("%q is a second spelling of its key: %v", text, err)
		}
	})
}

func TestSharedSecret(t *testing.T) {
	alice, bob, carol := identity.Generate(), identity.Generate(), identity.Generate()
	secret := func(key, peer *identity.Key) []byte {
		shared, err := key.SharedSecret(peer.ID())
		if err != nil || len(shared) != 32 {
			t.Fatalf("got %d bytes, %v", len(shared), err)
		}
		return shared
	}
	if !bytes.Equal(secret(alice, bob), secret(bob, alice)) {
		t.Error("the two sides disagree")
	}
	if bytes.Equal(secret(alice, bob), secret(alice, carol)) {
		t.Error("two pairs share a secret")
	}
	smallOrder := identity.PeerIDOf(make([]byte, 32))
	if _, err := alice.SharedSecret(smallOrder); !errors.Is(err, identity.ErrInvalidPeerID) {
		t.Errorf("key of small order: %v", err)
	}
}

func TestNoVerbPrintsTheSecret(t *testing.T) {
	seed := [32]byte([]byte("SECRETSECRETSECRETSECRETSECRETSE"))
	key := identity.FromSeed(seed)
	type holder struct {
		pointer *identity.Key
		value   identity.Key
	}
	spellings := []string{"SECRET", hex.EncodeToString(seed[:6]), strings.ToUpper(hex.EncodeToString(seed[:6])), "83 69 67 82", "0x53, 0x45"}
	for _, verb := range "vdsqxXobcUeftp" {
		for _, flag := range []string{"", "+", "#"} {
			format := "%" + flag + string(verb)
			for _, value := range []any{key, *key, holder{key, *key}, []*identity.Key{key}} {
				text := fmt.Sprintf(format, value)
				for _, spelling := range spellings {
					if strings.Contains(text, spelling) {
						t.Errorf("%s of %T prints the secret", format, value)
					}
				}
			}
		}
	}
}
