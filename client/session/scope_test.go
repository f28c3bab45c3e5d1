package session_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
)

const someRoom = "123e4567-e89b-42d3-a456-426614174000"

var (
	roomForms = []string{
		someRoom, strings.ToUpper(someRoom), " \"" + someRoom + "\".\r\n", "room: " + someRoom, "{" + someRoom + "}",
		someRoom[:20] + "\n  " + someRoom[20:], strings.ReplaceAll(someRoom, "-", ""),
	}
	badRooms = []string{"", "lobby", someRoom[1:], strings.Replace(someRoom, "-42", "-12", 1), "rl1secret", "match:" + someRoom}
)

func TestParseRoomID(t *testing.T) {
	for _, text := range roomForms {
		if got, err := session.ParseRoomID(text); got != someRoom || err != nil {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	for _, text := range badRooms {
		if got, err := session.ParseRoomID(text); got != "" || !errors.Is(err, session.ErrInvalidRoomID) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func FuzzParseRoomID(f *testing.F) {
	for _, text := range slices.Concat(roomForms, badRooms) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		room, err := session.ParseRoomID(text)
		if err != nil || len(text) > 1024 {
			return
		}
		// A client that is given the same text must end up in the same room.
		if joined, err := invite.Parse(text); err != nil || joined.Room != room || !room.Scope().Valid() {
			t.Fatalf("%q gave %q, and as an invite %q, %v", text, room, joined.Room, err)
		}
	})
}
