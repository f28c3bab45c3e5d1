package gossip

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/gossip/internal/roomtable"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

// stoppedClock is a stack that only tells the time.
type stoppedClock struct{ network.Stack }

func (stoppedClock) Now() time.Time { return time.UnixMilli(1e12) }

// Whatever a neighbour answers, the table gets only what a host has signed, and
// nothing is lost of what came before the answer went wrong.
func FuzzReadAnswer(f *testing.F) {
	const most = 3
	stack, host := stoppedClock{}, identity.FromSeed([32]byte{1})
	var held [][]byte
	signed := map[wire.RoomAnnounce]bool{}
	for i := range most + 1 {
		room := toWire(dialer.Announcement{Room: wire.RoomID(fmt.Sprint("123e4567-e89b-42d3-a456-42661417400", i)), Host: host.ID(), Track: "oval"}, wire.DefaultRoot)
		raw, err := wire.DefaultRoot.EncodeRoom(host, room, stack.Now(), wire.Nonce{byte(i)})
		check(f, err)
		held, signed[room] = append(held, raw), true
	}
	answer := func(held ...[]byte) []byte {
		var out bytes.Buffer
		check(f, writeAnswer(&out, stack.Now(), held))
		return out.Bytes()
	}
	first := answer(held[0])
	f.Add(answer(held...))
	f.Add(answer(held[0], forged(held[1])))
	f.Add(answer(held[0], nil, make([]byte, roomtable.MaxRawBytes+1)))
	f.Add(first[:len(first)/2])
	settings, err := Config{Network: network.Config{Stack: stack}}.check()
	check(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		n := &Node{settings: settings, table: roomtable.New(settings.key.ID())}
		err := n.readAnswer("neighbour", bytes.NewReader(data), most)
		entries := slices.Collect(n.table.All(stack.Now()))
		if len(entries) > most || len(entries) == 0 && bytes.HasPrefix(data, first) {
			t.Fatalf("%d announcements were taken (%v)", len(entries), err)
		}
		for _, entry := range entries {
			if !signed[entry.RoomAnnounce] {
				t.Fatalf("nobody signed %+v", entry.RoomAnnounce)
			}
		}
	})
}
