package session_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/roomlink/roomlink/client/session"
)

func TestAnOperatorsRefusalIsNamed(t *testing.T) {
	for _, body := range []string{`{"error":"banned"}`, `{"error":"room-closed"}`} {
		if err := (session.Access{}).Refusal(http.StatusForbidden, []byte(body)); !errors.Is(err, session.ErrBarred) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}
