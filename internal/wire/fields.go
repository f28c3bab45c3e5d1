package wire

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxNameUnits bounds ids, codes and the short fields of a candidate.
	maxNameUnits = 256
	// maxSafeInteger is the last integer that JavaScript peers hold exactly.
	maxSafeInteger = 1<<53 - 1
)

var (
	exactKeys = json.RejectUnknownMembers(true)
	errNull   = errors.New("null is not allowed here")
)

// malformed never quotes the input, which may hold an SDP or a credential.
func malformed(reason string) error { return fmt.Errorf("%w: %s", ErrMalformed, reason) }

// field is a JSON member that may be absent but never null. A pointer cannot
// tell those two apart.
type field[T any] struct {
	value   T
	present bool
}

func present[T any](value T) field[T] { return field[T]{value, true} }

func (f field[T]) IsZero() bool { return !f.present }

func (f field[T]) MarshalJSONTo(enc *jsontext.Encoder) error { return json.MarshalEncode(enc, f.value) }

func (f *field[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == 'n' {
		return errNull
	}
	f.present = true
	return json.UnmarshalDecode(dec, &f.value)
}

// safeInteger judges a JSON number by its value, so 1.7e12 is an integer.
func safeInteger(number float64) (int64, bool) {
	if number != math.Trunc(number) || math.Abs(number) > maxSafeInteger {
		return 0, false
	}
	return int64(number), true
}

// decodeHex fills dst from exactly that many bytes of lower-case hex.
func decodeHex(dst []byte, text string) bool {
	if len(text) != hex.EncodedLen(len(dst)) || strings.ToLower(text) != text {
		return false
	}
	_, err := hex.Decode(dst, []byte(text))
	return err == nil
}

// fitsUnits reports whether text is UTF-8 of at most limit UTF-16 units,
// which is how JavaScript measures a string.
func fitsUnits(text string, limit int) bool {
	if !utf8.ValidString(text) {
		return false
	}
	if len(text) <= limit {
		return true
	}
	units := 0
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	return units <= limit
}

// isName reports whether text may stand for a peer or a code in a control
// frame. Such a name need not be a key: it proves nothing until it signs.
func isName[T ~string](text T) bool { return text != "" && fitsUnits(string(text), maxNameUnits) }

// marshalBody encodes an HTTP body, and cannot fail: it replaces invalid UTF-8.
func marshalBody(value any) []byte {
	return must(json.Marshal(value, jsontext.AllowInvalidUTF8(true)))
}
