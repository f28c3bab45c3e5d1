package server

import (
	"net/http"
	"testing"

	"github.com/coder/websocket"
)

func TestRehearsalForetellsTheUpgrade(t *testing.T) {
	rehearse := func(t *testing.T, h *harness, query string, want int) {
		t.Helper()
		got := h.post(testPath+query, headers("Origin", "https://game.test"), nil)
		if got.status != want || got.header.Get("Date") == "" || got.header.Get("Access-Control-Allow-Origin") != "https://game.test" ||
			(got.header.Get("Retry-After") != "") != (want >= http.StatusTooManyRequests) {
			t.Errorf("answer = %+v, want %d for a page to read", got, want)
		}
	}
	for status, config := range map[int]Config{
		http.StatusTooManyRequests:    {RateLimitPerMin: 1},
		http.StatusServiceUnavailable: {MaxConnections: 1},
	} {
		inBubble(t, config, func(t *testing.T, h *harness) {
			rehearse(t, h, "", http.StatusNoContent)
			h.registered() // The rehearsal has not used up the one connection.
			rehearse(t, h, "", status)
			if _, got, _ := h.dial(testPath, websocket.DialOptions{}); got != status {
				t.Errorf("upgrade = %d, want %d", got, status)
			}
		})
	}
	inBubble(t, Config{RateLimitPerMin: 1}, func(t *testing.T, h *harness) {
		rehearse(t, h, "", http.StatusNoContent)
		rehearse(t, h, "", http.StatusTooManyRequests)
	})
	onPrivate(t, func(t *testing.T, h *harness, _ *memoryStore) {
		rehearse(t, h, "", http.StatusUnauthorized)
		rehearse(t, h, "&token=bad", http.StatusUnauthorized)
		rehearse(t, h, "&token=good", http.StatusNoContent)
	})
}
