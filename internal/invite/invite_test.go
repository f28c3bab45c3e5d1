package invite

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/roomlink/roomlink/identity"
)

const room = "123e4567-e89b-42d3-a456-426614174000"

func sample() Invite {
	return Invite{
		Room: room, Host: identity.FromSeed([32]byte{1}).ID(), Code: Code{ID: 7, Secret: [24]byte{1, 2, 3}},
		Servers: []string{"wss://a.example/ws"}, Bootstrap: []string{"/dns4/b.example/tcp/4001"}, STUN: []string{"stun:c.example:3478"},
	}
}

func encoded(t testing.TB, invite Invite) string {
	t.Helper()
	text, err := invite.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// wrap gives arbitrary contents a valid length and checksum.
func wrap(contents []byte) string {
	raw := append(binary.BigEndian.AppendUint16(nil, uint16(len(contents))), contents...)
	return "rl1" + encoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw)))
}

// People keep invites, so this one has to open in every later version.
func TestVersion1Opens(t *testing.T) {
	const stored = "rl1acnkmakqci7ekz7itnbnhjcwijtbif2aaabfqigozqkqpxa53vzjlfi4feeir4evvw4qiti3opljnzw7azowqo6u7qbyeb2ydaaqeayaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaasaxe53tom5c6l3bfzsxqylnobwgkl3xomcyc6ayf5sg44zuf5rc4zlymfwxa3dff52gg4bpgqydamigqfzxg5dvny5ggltfpbqw24dmmu5dgnbxhdtcm6lc"
	if got, err := Parse(stored); err != nil || !reflect.DeepEqual(got, sample()) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestRoundTrip(t *testing.T) {
	for _, want := range []Invite{sample(), {Room: room, Servers: []string{"wss://a.example/ws"}}} {
		text := encoded(t, want)
		if !regexp.MustCompile(`^[a-z0-9]+$`).MatchString(text) {
			t.Errorf("%q is not one shell-safe word", text)
		}
		if got, err := Parse(" '" + strings.ToUpper(text[:40]) + "\r\n" + text[40:] + "'\n"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestInviteInASentence(t *testing.T) {
	text := encoded(t, sample())
	for _, pasted := range []string{text + ".", "demo-peer join " + text, "demo-peer join --timeout 40s " + text, "`demo-peer join '" + text + "'`, "} {
		if got, err := Parse(pasted); err != nil || got.Code != sample().Code {
			t.Errorf("%q: got %v", pasted, err)
		}
	}
}

func TestEveryTypoAndTruncationIsCaught(t *testing.T) {
	text := encoded(t, sample())
	for i := range text {
		damaged := []string{text[:i], text[:i] + text[i+1:], text[:i] + "a" + text[i:]}
		for _, wrong := range "a7q0" {
			if rune(text[i]) != wrong {
				damaged = append(damaged, text[:i]+string(wrong)+text[i+1:])
			}
		}
		for _, damaged := range damaged {
			if _, err := Parse(damaged); !errors.Is(err, ErrInvalid) || strings.Contains(err.Error(), text[10:20]) {
				t.Fatalf("%q: got %v", damaged, err)
			}
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	text := encoded(t, sample())
	for input, cause := range map[string]string{
		" \n":                                  "empty",
		text[:len(text)-9]:                     "cut short",
		text + "aaaaaaaa":                      "extra characters",
		text[:30] + "!" + text[31:]:            "a character that no invite has",
		"rl2" + text[3:]:                       "newer version",
		"lobby":                                "starts with rl1",
		"123e4567-e89b-12d3-a456-426614174000": "version 4",
		strings.Repeat("a", 1<<20):             "longer than any invite",
		wrap([]byte{0xff}):                     "malformed",
	} {
		if _, err := Parse(input); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q: got %v, want %q", input, err, cause)
		}
	}
}

func TestLaterFieldsAreIgnored(t *testing.T) {
	contents, _ := cbor.Marshal(map[int][]byte{1: []byte("\x12\x3e\x45\x67\xe8\x9b\x42\xd3\xa4\x56\x42\x66\x14\x17\x40\x00"), 99: {1}})
	if got, err := Parse(wrap(contents)); err != nil || got.Room != room {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestPrintingShowsNoSecret(t *testing.T) {
	invite := sample()
	invite.Code.Secret = [24]byte{201, 201, 201}
	if shown := fmt.Sprintf("%v %+v %#v", invite, invite, invite); strings.Contains(shown, "201 201") || strings.Contains(shown, "0xc9") {
		t.Fatal(shown)
	}
}

func FuzzParse(f *testing.F) {
	text := encoded(f, sample())
	contents, _ := unwrap(text[3:])
	f.Add([]byte(text))
	f.Add([]byte(room))
	f.Add(contents)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, text := range []string{string(data), wrap(data)} {
			first, err := Parse(text)
			if err != nil {
				continue
			}
			if second, err := Parse(encoded(t, first)); err != nil || fmt.Sprint(first) != fmt.Sprint(second) || first.Code != second.Code {
				t.Fatalf("%+v came back as %+v, %v", first, second, err)
			}
		}
	})
}
