package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/roomlink/roomlink/identity"
)

// Ticket is what a guest redeems for a private server's cookie. It opens the
// server's door to one scope, and says nothing of the code that it came from.
type Ticket [16]byte

// Format hides the ticket from every verb.
func (Ticket) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, "ticket") }

// AccessCode is what a host tells its server of one of the room's codes.
type AccessCode struct {
	Ticket Ticket
	// Expires is zero for a lasting code.
	Expires time.Time
	// Short, if set, is a short form, and Invite is what it stands for.
	Short, Invite string
}

// Limits of a Codes frame.
const (
	MaxCodes = 64
	// MaxShortInviteBytes bounds the invite behind a short code.
	MaxShortInviteBytes = 3072
)

var shortPattern = regexp.MustCompile(`^[0-9A-F]{2}-[0-9A-HJKMNP-TV-Z]{4}-[0-9A-HJKMNP-TV-Z]{4}$`)

// Format hides the code from every verb.
func (AccessCode) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, "access code") }

// Codes is a host's whole list of access codes, which replaces its last.
type Codes struct {
	Sender identity.PeerID
	Codes  []AccessCode
}

// CodeKey is the hash by which a server finds a ticket or a short code, so that
// the time a search takes says nothing about any code.
type CodeKey [sha256.Size]byte

// Key returns the key of a ticket for scope.
func (t Ticket) Key(scope Scope) CodeKey { return sha256.Sum256(append(t[:], scope...)) }

// ShortKey returns the key of a short code in its clean form.
func ShortKey(short string) CodeKey { return sha256.Sum256([]byte(short)) }

type codesJSON struct {
	Codes field[[]codeJSON] `json:"codes"`
}

type codeJSON struct {
	Ticket    string `json:"ticket"`
	ExpiresAt int64  `json:"expiresAt,omitzero"`
	Short     string `json:"short,omitzero"`
	Invite    string `json:"invite,omitzero"`
}

func (j codesJSON) valid() bool {
	return j.Codes.present && len(j.Codes.value) <= MaxCodes && !slices.ContainsFunc(j.Codes.value, func(c codeJSON) bool { return !c.valid() })
}

func (j codeJSON) valid() bool {
	var ticket Ticket
	if !decodeHex(ticket[:], j.Ticket) || j.ExpiresAt < 0 || j.ExpiresAt > maxExpiry {
		return false
	}
	return j.Short+j.Invite == "" || shortPattern.MatchString(j.Short) && j.Invite != "" && len(j.Invite) <= MaxShortInviteBytes
}

// maxExpiry is in the year 9999, past which a time has no RFC 3339 form to be saved in.
const maxExpiry = 253_370_764_800_000

func (f Codes) toJSON() (any, error) {
	list := make([]codeJSON, len(f.Codes))
	for i, code := range f.Codes {
		list[i] = codeJSON{Ticket: hex.EncodeToString(code.Ticket[:]), Short: code.Short, Invite: code.Invite}
		if !code.Expires.IsZero() {
			list[i].ExpiresAt = code.Expires.UnixMilli()
		}
	}
	return control(typeCodes, f.Sender, codesJSON{present(list)})
}

func (j codesJSON) frame(sender identity.PeerID) Frame {
	frame := Codes{Sender: sender}
	for _, entry := range j.Codes.value {
		code := AccessCode{Short: entry.Short, Invite: entry.Invite}
		decodeHex(code.Ticket[:], entry.Ticket)
		if entry.ExpiresAt != 0 {
			code.Expires = time.UnixMilli(entry.ExpiresAt).UTC()
		}
		frame.Codes = append(frame.Codes, code)
	}
	return frame
}
