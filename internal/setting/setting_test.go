package setting

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/roomlink/roomlink/internal/wire"
)

// FuzzValues checks that whatever is accepted is within its limits, and in a
// form that reads back as itself.
func FuzzValues(f *testing.F) {
	for _, text := range []string{" '12'\r", `"<Secret'"`, "TURN:a.test:3478 , stun:b,,'turns:c'", "HTTPS://Game.test:443/", "[::ffff:192.0.2.1]", "2001:db8::1/80"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if n, err := Number("N", text, 1, 1, 99); err == nil && (n < 1 || n > 99) {
			t.Errorf("the number is %d", n)
		}
		if quoted := ` "` + text + `" `; Secret(quoted) != text {
			t.Errorf("the secret became %s", strconv.Quote(Secret(quoted)))
		}
		if urls, _, err := TURNURLs("URLS", text); err == nil && urls != nil {
			if again, skipped, _ := TURNURLs("URLS", strings.Join(urls, ",")); wire.CheckTURNURLs(urls) != nil || skipped != nil || !slices.Equal(again, urls) {
				t.Errorf("the URLs %q became %q", urls, again)
			}
		}
		if origin, err := Origin(text); err == nil {
			if scheme, host, _ := strings.Cut(origin, "://"); scheme != "http" && scheme != "https" || host == "" || strings.ContainsAny(host, "/?#@* ") {
				t.Errorf("the origin is %q", origin)
			}
		}
		if prefix, err := Prefix(text); err == nil {
			if again, _ := Prefix(prefix.String()); again != prefix || !BannedRange(prefix).Contains(prefix.Addr()) {
				t.Errorf("the range %v became %v, and is banned as %v", prefix, again, BannedRange(prefix))
			}
		}
	})
}
