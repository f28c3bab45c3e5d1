package paste

import (
	"errors"
	"io"
	"strings"
	"testing"
	"unicode"
)

func TestWord(t *testing.T) {
	for _, pasted := range []string{"rl1abc", " RL1abc\r\n", `"rl1abc"`, "‘rl1abc’", "<rl1\r\n  abc>", "\ufeffrl1\u200babc\u00a0"} {
		if got := Word(pasted); got != "rl1abc" {
			t.Errorf("Word(%q) = %q", pasted, got)
		}
	}
}

func TestTrimKeepsTheInside(t *testing.T) {
	if got := Trim(" 'My Room'\n"); got != "My Room" {
		t.Errorf("got %q", got)
	}
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"héllo\t世界":     "héllo\t世界",
		"\x1b[2Jwiped":  `\x1b[2Jwiped`,
		"a\r\nb":        `a\r\nb`,
		"\u009b31m":     `\u009b31m`,
		"\u202egnp.exe": `\u202egnp.exe`,
		"\x9b31m":       "\ufffd31m",
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %q, want %q", text, got, want)
		}
	}
	err := PrintableError(errors.Join(io.EOF, errors.New("\a")))
	if !errors.Is(err, io.EOF) || err.Error() != `EOF\n\a` {
		t.Errorf("got %q", err)
	}
}

func FuzzPrintable(f *testing.F) {
	f.Add("\x1b]0;title\a")
	f.Fuzz(func(t *testing.T, text string) {
		if shown := Printable(text); strings.ContainsFunc(shown, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
			t.Fatalf("%q holds a control character", shown)
		}
	})
}

// Neither what is put around a word nor a second cleaning changes it.
func FuzzWord(f *testing.F) {
	f.Add("<RL1\r\n a\u200bbc>")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?") // Stray bytes could join up across a blank.
		word := Word(text)
		if Word(word) != word || Word(" ‘"+text+"’\r\n") != word || strings.ContainsFunc(word, unicode.IsSpace) || !strings.Contains(text, Trim(text)) {
			t.Fatalf("%q gives %q", text, word)
		}
	})
}
