package main

import (
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/internal/paste"
)

func FuzzShare(f *testing.F) {
	for _, seed := range []string{"0.02", " '2 %' ", "100%", "-1", "NaN"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got, again share
		if got.UnmarshalText([]byte(text)) != nil {
			return
		}
		err := again.UnmarshalText(strconv.AppendFloat(nil, float64(got), 'g', -1, 64))
		if got < 0 || got >= 1 || err != nil || again != got {
			t.Errorf("%q gives %v, which reads back as %v, %v", text, got, again, err)
		}
	})
}

// A line of --json keeps a player's text, and holds nothing that a terminal acts on.
func FuzzJSONLine(f *testing.F) {
	f.Add("a\x1b[2J\u009b\u202e\u2028\x7f\n\xff世")
	f.Fuzz(func(t *testing.T, text string) {
		var printed strings.Builder
		out := newConsole(true, false)
		out.divert(&printed)
		out.print(eventLine{Text: &text})
		line := strings.TrimSuffix(printed.String(), "\n")
		var got eventLine
		if err := json.Unmarshal([]byte(line), &got); err != nil || *got.Text != string([]rune(text)) || paste.Printable(line) != line {
			t.Errorf("%q is printed as %q (%v)", text, line, err)
		}
	})
}
