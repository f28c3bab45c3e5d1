package netguard_test

import (
	"fmt"
	"io"
	"net/url"
	"testing"

	"github.com/roomlink/roomlink/internal/netguard"
)

const secretURL = "wss://user:secret@signal.test:8443/ws?token=secret#secret"

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		secretURL:           "wss://signal.test:8443/ws",
		"ws://secret@[::1]": "ws://[::1]",
		"wss:user:secret":   "wss:",
	} {
		target, err := url.Parse(text)
		check(t, err)
		if got := netguard.Redact(target); got != want {
			t.Errorf("Redact(%s) = %s, want %s", text, got, want)
		}
	}
}

func TestWithoutURL(t *testing.T) {
	withURL := &url.Error{Op: "Get", URL: secretURL, Err: io.EOF}
	for _, err := range []error{
		io.EOF,
		withURL,
		fmt.Errorf("handshake: %w", withURL),
		&url.Error{Op: "Get", URL: secretURL, Err: withURL},
	} {
		got := netguard.WithoutURL(err)
		wantError(t, got, io.EOF)
		if got.Error() != "EOF" {
			t.Errorf("%q is left of %q", got, err)
		}
	}
	check(t, netguard.WithoutURL(nil))
}
