// Package invite is the way into a room: the word that players pass around,
// and the sealing of signals under the secret inside it.
package invite

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"regexp"
	"strings"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/uuid"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	family  = "rl"
	version = "1"
	// MaxRoutes bounds each kind of route in an invite.
	MaxRoutes = 16
	// maxTextBytes is above the longest invite, however it is wrapped.
	maxTextBytes  = 64 << 10
	maxBodyBytes  = 24 << 10
	lengthBytes   = 2
	checksumBytes = 4
)

// ErrInvalid reports text that is neither an invite nor a room id.
var ErrInvalid = errors.New("invalid invite")

// Base32 has no punctuation and no letter case, so it survives shells, double
// clicks and retyping.
var encoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// joinCommand is what demo-peer prints before an invite, without its spaces.
var joinCommand = regexp.MustCompile(`^demo-peerjoin(--timeout\d+s)?`)

// Code admits whoever holds it. The zero Code admits nobody: members seal with
// it among themselves, relying on their keys alone.
type Code struct {
	_      struct{} `cbor:",toarray"`
	ID     uint32
	Secret [24]byte
}

// NewCode returns a random code.
func NewCode() (code Code) {
	var id [4]byte
	rand.Read(id[:])
	rand.Read(code.Secret[:])
	code.ID = binary.BigEndian.Uint32(id[:]) | 1
	return code
}

// Ticket returns what a private server gets to see of the code. It cannot be
// turned back into the secret. An open room's comes from the zero Code.
func (c Code) Ticket(scope wire.Scope) wire.Ticket {
	mac := hmac.New(sha256.New, c.Secret[:])
	_, _ = fmt.Fprint(mac, "roomlink ticket 1 ", scope)
	return wire.Ticket(mac.Sum(nil))
}

// Format hides the secret from every verb.
func (c Code) Format(state fmt.State, _ rune) { _, _ = fmt.Fprintf(state, "code %08x", c.ID) }

// Invite says which room to join, and where to look for it.
type Invite struct {
	Room wire.RoomID
	// Host and Code are zero for an open room.
	Host      identity.PeerID
	Code      Code
	Servers   []string
	Bootstrap []string
	STUN      []string
	// Private has bit i set if Servers[i] wants a guest to redeem its ticket.
	Private uint16
}

// body is an invite on the wire. Unknown keys are ignored, which leaves room
// for later fields.
type body struct {
	Room      []byte   `cbor:"1,keyasint"`
	Host      []byte   `cbor:"2,keyasint,omitempty"`
	Code      *Code    `cbor:"3,keyasint,omitempty"`
	Servers   []string `cbor:"4,keyasint,omitempty"`
	Bootstrap []string `cbor:"5,keyasint,omitempty"`
	STUN      []string `cbor:"6,keyasint,omitempty"`
	Private   uint16   `cbor:"7,keyasint,omitempty"`
}

// Open reports whether the room needs no code.
func (i Invite) Open() bool { return i.Code.ID == 0 }

// Encode returns the invite as one word: "rl1", then in base32 a length, a CBOR
// map and a CRC-32. Routes beyond MaxRoutes of a kind are left out.
func (i Invite) Encode() (string, error) {
	room, err := uuid.Parse(string(i.Room))
	if err != nil {
		return "", err
	}
	first := func(routes []string) []string { return routes[:min(len(routes), MaxRoutes)] }
	fields := body{Room: room[:], Servers: first(i.Servers), Bootstrap: first(i.Bootstrap), STUN: first(i.STUN), Private: i.Private}
	if !i.Open() {
		if fields.Host, err = i.Host.PublicKey(); err != nil {
			return "", err
		}
		fields.Code = &i.Code
	}
	encoded, err := cbor.Marshal(fields)
	if err != nil || len(encoded) > maxBodyBytes {
		return "", errors.Join(errors.New("routes are too long for an invite"), err)
	}
	raw := append(binary.BigEndian.AppendUint16(nil, uint16(len(encoded))), encoded...)
	return family + version + encoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))), nil
}

// Parse reads an invite, or the id of an open room, as a person pastes it. Its
// errors never quote the text, which may be most of a secret.
func Parse(text string) (Invite, error) {
	if len(text) > maxTextBytes {
		return Invite{}, invalid("it is longer than any invite")
	}
	// It may have come with its command, or at the end of a sentence.
	word := paste.Trim(strings.TrimRight(joinCommand.ReplaceAllString(paste.Word(text), ""), ".,;"))
	if id, err := uuid.Parse(strings.TrimPrefix(word, "room:")); err == nil {
		if room := wire.RoomID(id.String()); room.Valid() {
			return Invite{Room: room}, nil
		}
		return Invite{}, invalid("a room id is a version 4 UUID, and this one is not; check it for a typo")
	}
	digits, current := strings.CutPrefix(word, family+version)
	switch {
	case word == "":
		return Invite{}, invalid("it is empty")
	case !current && len(word) > len(family) && strings.HasPrefix(word, family) && strings.ContainsAny(word[len(family):][:1], "23456789"):
		return Invite{}, invalid("it was made by a newer version; update this program")
	case !current:
		return Invite{}, invalid("an invite starts with rl1, and a room id looks like 123e4567-e89b-42d3-a456-426614174000; copy it again, whole")
	}
	encoded, err := unwrap(digits)
	if err != nil {
		return Invite{}, err
	}
	return decode(encoded)
}

// unwrap checks the length and checksum, and returns what they enclose.
func unwrap(digits string) ([]byte, error) {
	raw, err := io.ReadAll(base32.NewDecoder(encoding, strings.NewReader(digits)))
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, invalid("it has a character that no invite has; copy it again")
	}
	if len(raw) < lengthBytes {
		return nil, invalid("it is cut short; copy it again, whole")
	}
	end := lengthBytes + int(binary.BigEndian.Uint16(raw))
	switch want := encoding.EncodedLen(end + checksumBytes); {
	case len(digits) < want:
		return nil, invalid("it is cut short; copy it again, whole")
	case len(digits) > want:
		return nil, invalid("it has extra characters; copy it again, by itself")
	case crc32.ChecksumIEEE(raw[:end]) != binary.BigEndian.Uint32(raw[end:]) || encoding.EncodeToString(raw) != digits:
		return nil, invalid("its checksum is wrong, so a character is mistyped; copy it again")
	}
	return raw[lengthBytes:end], nil
}

func decode(encoded []byte) (Invite, error) {
	var fields body
	malformed := invalid("its contents are malformed; ask for a new one")
	if cbor.Unmarshal(encoded, &fields) != nil || len(encoded) > maxBodyBytes ||
		max(len(fields.Servers), len(fields.Bootstrap), len(fields.STUN)) > MaxRoutes {
		return Invite{}, malformed
	}
	room, err := uuid.FromBytes(fields.Room)
	parsed := Invite{Room: wire.RoomID(room.String()), Servers: fields.Servers, Bootstrap: fields.Bootstrap, STUN: fields.STUN, Private: fields.Private}
	if err != nil || !parsed.Room.Valid() {
		return Invite{}, malformed
	}
	if fields.Code != nil {
		parsed.Code = *fields.Code
		if parsed.Host, err = identity.ParsePeerID(string(identity.PeerIDOf(ed25519.PublicKey(fields.Host)))); err != nil || parsed.Open() {
			return Invite{}, malformed
		}
	}
	return parsed, nil
}

func invalid(why string) error { return fmt.Errorf("%w: %s", ErrInvalid, why) }
