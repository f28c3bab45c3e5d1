package session_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/paste"
)

func TestAnOperatorsRefusalIsNamed(t *testing.T) {
	for _, body := range []string{`{"error":"banned"}`, `{"error":"room-closed"}`} {
		if err := (session.Access{}).Refusal(http.StatusForbidden, []byte(body)); !errors.Is(err, session.ErrBarred) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func FuzzRequestError(f *testing.F) {
	f.Add(uint16(429), "7", []byte(`{"error":"too-many-failures"}`))
	f.Add(uint16(429), "-1", []byte("slow down"))
	f.Add(uint16(401), "", []byte(`{"error":"token-revoked"}`))
	f.Add(uint16(503), "99999999999999999999", []byte("\x1b[2J"))
	f.Fuzz(func(t *testing.T, status uint16, retryAfter string, body []byte) {
		response := &http.Response{StatusCode: int(status), Header: http.Header{"Retry-After": {retryAfter}}, Body: io.NopCloser(bytes.NewReader(body))}
		err := session.Access{Token: "secret"}.RequestError(response, nil)
		if err == nil || paste.Printable(err.Error()) != err.Error() || strings.Contains(err.Error(), "secret") {
			t.Fatalf("error %q", err)
		}
		if status == http.StatusUnauthorized && !errors.Is(err, session.ErrTokenRefused) {
			t.Fatalf("a refused token gave %q", err)
		}
		if limited, ok := errors.AsType[*session.RateLimitError](err); ok && (limited.RetryAfter < 0 || limited.RetryAfter > 24*time.Hour) {
			t.Fatalf("%q means a wait of %v", retryAfter, limited.RetryAfter)
		}
	})
}
