// Package paste cleans up text that people copy between programs, and text
// from strangers that is about to be shown to people.
package paste

import (
	"strconv"
	"strings"
	"unicode"
)

const wrappers = "\"'`<>“”‘’«»"

// Trim removes the spaces, quotes and invisible marks around text.
func Trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return isBlank(r) || strings.ContainsRune(wrappers, r) })
}

// Word returns a case-insensitive word in its clean form: trimmed, lower-case,
// and rejoined where a mail or terminal wrapped it.
func Word(text string) string {
	return strings.ToLower(strings.Join(strings.FieldsFunc(Trim(text), isBlank), ""))
}

// Printable escapes whatever a terminal would act on rather than show.
func Printable(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\t' || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

// PrintableError wraps an error whose text may quote a stranger.
func PrintableError(err error) error { return printableError{err} }

type printableError struct{ cause error }

func (e printableError) Error() string { return Printable(e.cause.Error()) }
func (e printableError) Unwrap() error { return e.cause }
