package client

import (
	"encoding/base64"
	"testing"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/link"
)

func FuzzNote(f *testing.F) {
	f.Add(encode(note{Knock: 7}))
	f.Add(encode(note{Repair: &repairNote{Link: 1, Candidates: []string{"candidate:1"}}}))
	f.Fuzz(func(t *testing.T, raw []byte) {
		first, ok := parseNote(session.Message{Type: session.Answer, SDP: notePrefix + base64.RawStdEncoding.EncodeToString(raw)})
		if second, _ := parseNote(first.message()); !ok || string(encode(first)) != string(encode(second)) {
			t.Fatalf("%+v came back as %+v", first, second)
		}
	})
}

func FuzzGreeting(f *testing.F) {
	f.Add(encode(greeting{Metadata: []byte("name"), Admits: true, Seat: 3}))
	f.Add(encode(greeting{Seat: -2, HostSeat: MaxPlayers}))
	f.Fuzz(func(t *testing.T, raw []byte) {
		g := greetingIn(link.Description{Hello: &link.Hello{Room: raw}})
		if max(len(g.Metadata), len(g.RoomMetadata)) > MaxMetadataBytes || min(g.Seat, g.HostSeat) < NoSeat || max(g.Seat, g.HostSeat) >= MaxPlayers {
			t.Fatalf("%+v is out of bounds", g)
		}
	})
}
