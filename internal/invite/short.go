package invite

import (
	"crypto/rand"
	"encoding/base32"
	"strings"

	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	// shortAlphabet is Crockford's, which lacks the letters that pass for digits.
	shortAlphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
	shortLength   = 10
)

var (
	shortEncoding = base32.NewEncoding(shortAlphabet)
	shortCleaner  = strings.NewReplacer("-", "", "–", "", "O", "0", "I", "1", "L", "1")
)

// NewShort returns a code that can be read aloud, such as 3F-K7QM-92XD. It has
// 40 random bits after the room id's first two digits, by which proxies shard.
func NewShort(room wire.RoomID) string {
	var random [5]byte
	rand.Read(random[:])
	return group(strings.ToUpper(string(room[:2])) + shortEncoding.EncodeToString(random[:]))
}

// ParseShort returns the clean form of a short code as a person types it.
func ParseShort(text string) (string, bool) {
	if len(text) > 8*shortLength {
		return "", false
	}
	word := shortCleaner.Replace(strings.ToUpper(paste.Word(text)))
	if len(word) != shortLength || strings.Trim(word, shortAlphabet) != "" || strings.Trim(word[:2], shortAlphabet[:16]) != "" {
		return "", false
	}
	return group(word), true
}

func group(word string) string { return word[:2] + "-" + word[2:6] + "-" + word[6:] }
