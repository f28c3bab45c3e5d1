// Package vectors loads the recorded bytes and verdicts of Signaling v1's
// reference implementation. It is for tests only.
package vectors

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/roomlink/roomlink/identity"
)

// dirVariable names the environment variable that points at another set of
// vectors in the same layout. Tests must assume no case names or counts.
const dirVariable = "ROOMLINK_VECTORS"

// Load decodes the named file, such as "frames.json", from the folder in
// dirVariable, or else from the module's testdata/vectors. A relative folder
// starts at the module's root. Keys match T's fields in any letter case, and
// unknown ones are ignored.
func Load[T any](tb testing.TB, name string) T {
	tb.Helper()
	dir := os.Getenv(dirVariable)
	if dir == "" {
		return LoadBundled[T](tb, name)
	}
	return load[T](tb, dir, name)
}

// LoadBundled is Load from testdata/vectors, whatever dirVariable says. It is
// for the files that another set need not have.
func LoadBundled[T any](tb testing.TB, name string) T {
	tb.Helper()
	return load[T](tb, filepath.Join("testdata", "vectors"), name)
}

func load[T any](tb testing.TB, dir, name string) T {
	tb.Helper()
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(moduleRoot(tb), dir)
	}
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		tb.Fatal(err)
	}
	var file T
	if err := json.Unmarshal(data, &file, json.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		tb.Fatalf("%s: %v", name, err)
	}
	return file
}

func moduleRoot(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	if err != nil {
		tb.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	tb.Fatal("no go.mod above the working directory")
	return ""
}

// Each runs test as a subtest for every case. It fails if there are none, so a
// file in the wrong layout cannot pass.
func Each[C interface{ name() string }](t *testing.T, cases []C, test func(*testing.T, C)) {
	t.Helper()
	if len(cases) == 0 {
		t.Fatal("no cases")
	}
	for _, c := range cases {
		t.Run(c.name(), func(t *testing.T) { test(t, c) })
	}
}

// Case holds the keys that any case may have. Embed it.
type Case struct {
	Name string
	// Quirk marks a verdict that only JavaScript's leniency explains. Either
	// verdict passes, but nothing may verify that the reference does not.
	Quirk bool
	// Ours says how roomlink differs on purpose.
	Ours string
}

func (c Case) name() string { return c.Name }

// Hex is bytes that a file spells in hex.
type Hex []byte

// UnmarshalText decodes hex.
func (h *Hex) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// Key returns the key whose seed is h.
func (h Hex) Key() *identity.Key { return identity.FromSeed([32]byte(h)) }

// Recipe stands for a large text: Prefix, Count times Fill, then Suffix.
type Recipe struct {
	Prefix, Fill, Suffix string
	Count                int
	SHA256               Hex
}

// Or returns the recipe's text, checked against its hash. A nil recipe returns literal.
func (r *Recipe) Or(tb testing.TB, literal string) []byte {
	tb.Helper()
	if r == nil {
		return []byte(literal)
	}
	text := []byte(r.Prefix + strings.Repeat(r.Fill, r.Count) + r.Suffix)
	if sum := sha256.Sum256(text); r.SHA256 != nil && string(sum[:]) != string(r.SHA256) {
		tb.Fatal("the recipe does not give the recorded bytes")
	}
	return text
}
