package session_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/paste"
)

var serverForms = map[string][]string{
	"wss://game.test/ws": {
		"wss://game.test/ws", "wss://game.test", "https://game.test/", "game.test", "game.test/ws/", "WSS://GAME.TEST/WS",
		" \"wss://game.test\"\r\n", "<https://game.test>", "“game.test”", "\ufeffwss://game.test#top", "wss://game.test?token=secret",
	},
	"wss://game.test:8443/Lobby/ws": {"game.test:8443/Lobby", "https://game.test:8443/Lobby/ws"},
	"wss://203.0.113.9/ws":          {"203.0.113.9"},
	"ws://game.test/ws":             {"http://game.test", "ws://game.test/ws"},
	"ws://localhost:8080/ws":        {"localhost:8080", "LocalHost:8080/"},
	"ws://192.168.1.2:8080/ws":      {"192.168.1.2:8080"},
	"ws://[::1]:8080/ws":            {"[::1]:8080"},
}

var badServers = map[string][]string{
	"names no host":   {"", " \"\" ", "wss://", "wss://:443", "/ws"},
	"write it as":     {"wss://game.test:port", "game test?secret", "wss://game.test/\x1b[2J"},
	"is none of":      {"ftp://game.test"},
	"is not between":  {"game.test:0", "game.test:65536"},
	"remove the user": {"wss://me:secret@game.test"},
	"longer than":     {"wss://game.test/" + strings.Repeat("a", 2048), "game.test/" + strings.Repeat("é", 400)},
}

func TestParseServer(t *testing.T) {
	for want, texts := range serverForms {
		for _, text := range texts {
			got, err := session.ParseServer(text)
			if shown := fmt.Sprintf("%v %+v %#v", got, got, got); err != nil || shown != want+" "+want+" "+want {
				t.Errorf("%q gave %s, %v; want %s", text, shown, err, want)
			}
		}
	}
	for says, texts := range badServers {
		for _, text := range texts {
			_, err := session.ParseServer(text)
			if !errors.Is(err, session.ErrInvalidServer) || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%.40q gave error %v, want one that says %q", text, err, says)
			}
		}
	}
}

func FuzzParseServer(f *testing.F) {
	for _, table := range []map[string][]string{serverForms, badServers} {
		for _, texts := range table {
			for _, text := range texts {
				f.Add(text)
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := session.ParseServer(text)
		if err != nil {
			if !errors.Is(err, session.ErrInvalidServer) || paste.Printable(err.Error()) != err.Error() {
				t.Fatalf("error %q", err)
			}
			return
		}
		// Invites and announcements carry this form, so it must lead to the same place.
		shown := parsed.String()
		again, err := session.ParseServer(shown)
		if err != nil || again.String() != shown || *again.Origin() != *parsed.Origin() || paste.Printable(shown) != shown {
			t.Fatalf("%q is shown as %q, which parses as %v, %v", text, shown, again, err)
		}
	})
}
