package reducer

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	scope       wire.Scope = "room:123e4567-e89b-42d3-a456-426614174000"
	peerTimeout            = 90 * time.Second
)

var (
	start = time.UnixMilli(1_700_000_000_000).UTC()
	keys  = []*identity.Key{identity.FromSeed([32]byte{1}), identity.FromSeed([32]byte{2}), identity.FromSeed([32]byte{3})}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func register(key *identity.Key, now time.Time) []byte {
	proof := wire.SignProof(key, string(scope), now, wire.NewNonce())
	return must(wire.EncodeFrame(wire.Register{Sender: key.ID(), PeerID: key.ID(), Proof: &proof}))
}

func offer(from, to *identity.Key, now time.Time) []byte {
	return must(wire.EncodeFrame(must(wire.SignSignal(from, scope, to.ID(), wire.Message{Type: wire.Offer, SDP: "v=0"}, now, wire.NewNonce()))))
}

// pair returns a room with keys[0] on socket 1 and keys[1] on socket 2.
func pair() *Room {
	r := New(scope, peerTimeout)
	r.Step(Input{Kind: Opened, Conn: 1, Early: [][]byte{register(keys[0], start)}}, start)
	r.Step(Input{Kind: Opened, Conn: 2, Early: [][]byte{register(keys[1], start)}}, start)
	return r
}

func relays(r *Room, from ConnID, data []byte, now time.Time) bool {
	effects := r.Step(Input{Kind: Received, Conn: from, Data: data}, now).Effects
	return len(effects) == 1 && effects[0].From == from && bytes.Equal(effects[0].Data, data)
}

func TestSignalNoncesOutliveAnEmptiedRoom(t *testing.T) {
	r, signal := pair(), offer(keys[0], keys[1], start)
	if !relays(r, 1, signal, start) {
		t.Fatal("not relayed")
	}
	r.Step(Input{Kind: Closed, Conn: 1}, start)
	if r.Step(Input{Kind: Closed, Conn: 2}, start).Wake.IsZero() {
		t.Fatal("the room offered itself for discarding")
	}
	r.Step(Input{Kind: Opened, Conn: 1, Early: [][]byte{register(keys[0], start)}}, start)
	r.Step(Input{Kind: Opened, Conn: 2, Early: [][]byte{register(keys[1], start)}}, start)
	if relays(r, 1, signal, start) {
		t.Error("replayed")
	}
}

func TestEarlyFrameIsSkippedOnlyOnce(t *testing.T) {
	r, frame := New(scope, peerTimeout), register(keys[0], start)
	r.Step(Input{Kind: Opened, Conn: 1, Early: [][]byte{frame}}, start)
	for _, want := range [][]Effect{nil, {{Kind: Close, Conn: 1, Code: wire.CodeRegisterRejected}}} {
		if got := r.Step(Input{Kind: Received, Conn: 1, Data: frame}, start).Effects; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestIdleSocketsGiveWayToNewOnes(t *testing.T) {
	r := New(scope, peerTimeout)
	for id := range ConnID(maxPending) {
		r.Step(Input{Kind: Opened, Conn: id + 1}, start)
	}
	got := r.Step(Input{Kind: Opened, Conn: maxPending + 1}, start).Effects
	if want := []Effect{{Kind: Close, Conn: 1, Code: wire.CodeRegisterTimeout}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestCrowdedNonceTableServesTheModestUntilFull(t *testing.T) {
	r := pair()
	fill := func(to int) {
		for n := r.signals.Len(start); n < to; n++ {
			var nonce wire.Nonce
			binary.PutVarint(nonce[:], int64(n))
			if err := r.signals.Add("flooder", nonce, start); err != nil {
				t.Fatal(err)
			}
		}
	}
	for range modestPerMinute {
		r.Step(Input{Kind: Received, Conn: 1}, start)
	}
	fill(crowdedNonces)
	if relays(r, 1, offer(keys[0], keys[1], start), start) || !relays(r, 2, offer(keys[1], keys[0], start), start) {
		t.Error("a crowded table must refuse the busy socket alone")
	}
	fill(maxNonces)
	if relays(r, 2, offer(keys[1], keys[0], start), start) {
		t.Error("a full table let a signal through")
	}
	later := start.Add(wire.NonceLifetime + tick)
	if !relays(r, 1, offer(keys[0], keys[1], later), later) {
		t.Error("still refused after the nonces and the frame window expired")
	}
}

func sameKeys(a, b []wire.CodeKey) bool {
	order := func(x, y wire.CodeKey) int { return bytes.Compare(x[:], y[:]) }
	return slices.Equal(slices.SortedFunc(slices.Values(a), order), slices.SortedFunc(slices.Values(b), order))
}

// The twin is saved and restored before every step. The alarm fires exactly
// when asked for, as it does under a driver.
func TestRandomHistoriesKeepTheContract(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		room, twin, now := New(scope, peerTimeout), New(scope, peerTimeout), start
		var wake time.Time
		var lastID ConnID
		var listed []wire.CodeKey
		open, sent := map[ConnID]bool{}, [][]byte{nil}
		step := func(in Input) {
			twin = must(Restore(must(twin.Save())))
			out, twinOut := room.Step(in, now), twin.Step(in, now)
			if !reflect.DeepEqual(out.Effects, twinOut.Effects) || !out.Wake.Equal(twinOut.Wake) {
				t.Fatalf("the restored room gave %+v, want %+v", twinOut, out)
			}
			if !slices.Equal(room.CodeKeys(), twin.CodeKeys()) || !out.CodesChanged && !sameKeys(listed, room.CodeKeys()) {
				t.Fatal("the codes were lost, or changed unannounced")
			}
			listed = room.CodeKeys()
			for _, effect := range out.Effects {
				if effect.Kind != Check && !open[effect.Conn] {
					t.Fatalf("%+v is for a closed socket", effect)
				}
				open[effect.Conn] = effect.Kind != Close
			}
			wake = out.Wake
			if slices.ContainsFunc(slices.Concat(room.pending, room.members), func(c *conn) bool {
				return now.Sub(c.Deadline) > tick || c.guest() && now.After(c.Pass.Expires) || c.private() && now.After(room.nextCheck)
			}) {
				t.Fatal("the alarm missed a deadline")
			}
		}
		advance := func(by time.Duration) {
			until := now.Add(by)
			for !wake.IsZero() && !wake.After(until) {
				now = wake
				step(Input{Kind: Woke})
			}
			now = until
		}
		anyConn := func() ConnID { return lastID - min(lastID, ConnID(rapid.Uint64Range(0, 3).Draw(t, "age"))) }
		private := rapid.Bool().Draw(t, "private")
		anyToken := func() wire.TokenID { return wire.TokenID{rapid.ByteRange(1, 2).Draw(t, "token")} }
		anyTicket := func() wire.Ticket { return wire.Ticket{rapid.ByteRange(1, 2).Draw(t, "ticket")} }
		anyPass := func() Pass {
			if !private {
				return Pass{}
			} else if rapid.Bool().Draw(t, "holder") {
				return Pass{Token: anyToken(), Managed: true}
			}
			return Pass{Token: anyToken(), Guest: true, Code: anyTicket().Key(scope), Expires: now.Add(70 * time.Second)}
		}
		anyFrame := func() []byte {
			key, target := rapid.SampledFrom(keys).Draw(t, "key"), rapid.SampledFrom(keys).Draw(t, "target")
			leave := must(wire.EncodeFrame(wire.Leave{Sender: key.ID()}))
			codes := must(wire.EncodeFrame(wire.Codes{Sender: key.ID(), Codes: []wire.AccessCode{{Ticket: anyTicket(), Short: "12-K7QM-92XD", Invite: "rl1"}}}))
			heartbeat := must(wire.EncodeFrame(wire.Heartbeat{Sender: key.ID()}))
			choices := [][]byte{register(key, now), offer(key, target, now), leave, codes, heartbeat, sent[rapid.IntRange(0, len(sent)-1).Draw(t, "old")]}
			sent = append(sent, choices[rapid.IntRange(0, len(choices)-1).Draw(t, "frame")])
			return sent[len(sent)-1]
		}
		t.Repeat(map[string]func(*rapid.T){
			"open": func(*rapid.T) {
				lastID++
				open[lastID] = true
				step(Input{Kind: Opened, Conn: lastID, Pass: anyPass(), Early: [][]byte{anyFrame(), anyFrame()}})
			},
			"receive": func(*rapid.T) { step(Input{Kind: Received, Conn: anyConn(), Data: anyFrame()}) },
			"pong":    func(*rapid.T) { step(Input{Kind: Ponged, Conn: anyConn()}) },
			"verdict": func(t *rapid.T) {
				verdict := rapid.SampledFrom([]wire.Code{"", wire.CodeStoreUnavailable, wire.CodeTokenRevoked}).Draw(t, "verdict")
				step(Input{Kind: Checked, Token: anyToken(), Verdict: verdict})
			},
			"close": func(*rapid.T) {
				id := anyConn()
				open[id] = false
				step(Input{Kind: Closed, Conn: id})
			},
			"wait": func(t *rapid.T) { advance(time.Duration(rapid.IntRange(0, 45).Draw(t, "seconds")) * time.Second) },
		})
		if advance(time.Hour); !wake.IsZero() {
			t.Fatal("an abandoned room never became discardable")
		}
	})
}

func TestRestoreRefusesDamage(t *testing.T) {
	good := string(must(pair().Save()))
	for _, data := range []string{"", "{}", strings.Replace(good, `"Version":1`, `"Version":2`, 1), strings.Replace(good, "z6Mk", "z6M", 1)} {
		if _, err := Restore([]byte(data)); err == nil {
			t.Errorf("restored %.60q", data)
		}
	}
}

func FuzzRestore(f *testing.F) {
	f.Add(must(pair().Save()))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := Restore(data)
		if err != nil {
			return
		}
		r.Step(Input{Kind: Opened, Conn: 3, Early: [][]byte{register(keys[2], start)}}, start)
		if wake := r.Step(Input{Kind: Woke}, start).Wake; !wake.IsZero() && !wake.After(start) {
			t.Fatalf("the alarm would spin at %v", wake)
		}
	})
}
