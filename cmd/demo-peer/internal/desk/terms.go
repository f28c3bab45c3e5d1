package desk

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/paste"
)

// TermsSyntax lists the words of Terms, for help texts.
const TermsSyntax = "guest, spectator or member; short; for=DURATION; chat=allow|ask|deny"

var permissions = map[string]client.Permission{"allow": client.Allow, "ask": client.Ask, "deny": client.Deny}

// Terms describe an access code, as in "short,for=1h,chat=allow".
type Terms client.CodeConfig

// ParseTerms reads words that commas or spaces separate. None make a lasting
// code for guests.
func ParseTerms(text string) (Terms, error) {
	terms := Terms{Ceilings: client.Permissions{}}
	var roles []string
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		name, value, _ := strings.Cut(paste.Trim(word), "=")
		key, value := paste.Word(name), paste.Word(value)
		permission, isCeiling := permissions[value]
		switch {
		case value == "" && (key == "guest" || key == "spectator" || key == "member"):
			roles = append(roles, key)
		case value == "" && key == "short":
			terms.Short = true
		case key == "for":
			var err error
			if terms.Lifetime, err = time.ParseDuration(value); err != nil || terms.Lifetime <= 0 {
				return terms, fmt.Errorf("%.64q needs a time above zero, as in for=30m", word)
			}
		case isCeiling && (key == "chat" || key == string(client.Play)):
			terms.Ceilings[client.Play] = permission
		case isCeiling:
			terms.Ceilings[client.Capability(name)] = permission
		default:
			return terms, fmt.Errorf("%.64q is none of: %s", word, TermsSyntax)
		}
	}
	terms.Spectator, terms.Member = slices.Contains(roles, "spectator"), slices.Contains(roles, "member")
	switch {
	case len(slices.Compact(roles)) > 1:
		return terms, errors.New("guest, spectator and member rule each other out")
	case terms.Member && len(terms.Ceilings) > 0:
		return terms, errors.New("a member may do everything, so it takes no ceiling")
	}
	return terms, terms.Ceilings.Validate()
}

// Chat returns whether those who come with the code may chat.
func (t Terms) Chat() client.Permission {
	ceiling, set := t.Ceilings[client.Play]
	switch {
	case t.Member:
		return client.Allow
	case t.Spectator && !set:
		return client.Deny
	}
	return ceiling
}

// String gives the role and the ceilings, the one for chat even if it is a default.
func (t Terms) String() string {
	if t.Member {
		return "member"
	}
	words := []string{"guest", "chat=" + permissionName(t.Chat())}
	if t.Spectator {
		words[0] = "spectator"
	}
	for _, capability := range slices.Sorted(maps.Keys(t.Ceilings)) {
		if capability != client.Play {
			words = append(words, string(capability)+"="+permissionName(t.Ceilings[capability]))
		}
	}
	return strings.Join(words, ",")
}

func permissionName(permission client.Permission) string {
	return [...]string{"deny", "ask", "allow"}[permission-client.Deny]
}
