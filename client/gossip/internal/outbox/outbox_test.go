package outbox

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const room wire.RoomID = "ours"

var epoch = time.UnixMilli(1e12)

func always(wire.Scope) bool { return true }
func never(wire.Scope) bool  { return false }

func TestNoMinuteHoldsMoreThanThirtyMessages(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		box, now := New(), epoch
		var sent []time.Time
		seen := map[string]bool{}
		for i := range 400 {
			id := wire.RoomID(fmt.Sprint(rapid.IntRange(0, 12).Draw(t, "room")))
			switch rapid.IntRange(0, 6).Draw(t, "action") {
			case 0:
				box.Announce(wire.RoomAnnounce{Room: id, Players: i})
			case 1:
				_ = box.Attend(wire.RoomPresence{Room: id, Host: identity.PeerID(fmt.Sprint(i % 5))})
			case 2:
				box.Withdraw(id.Scope(), now)
			case 3:
				box.Refresh()
				box.Resend(id.Scope())
			case 4:
				now = now.Add(time.Duration(rapid.IntRange(0, 9000).Draw(t, "ms")) * time.Millisecond)
			default:
				_ = box.Send(id.Scope(), identity.PeerID(fmt.Sprint(i%7)), fmt.Append(nil, i), now)
			}
			online := rapid.Bool().Draw(t, "online")
			for _, item := range box.Take(now, online, func(wire.Scope) bool { return online }) {
				if item.Room != nil || !seen[string(item.Signal)] {
					seen[string(item.Signal)], sent = true, append(sent, now)
				}
			}
			if first := len(sent) - 1 - wire.MaxSourceMessages; first >= 0 && sent[len(sent)-1].Sub(sent[first]) <= wire.SourceWindow {
				t.Fatalf("31 messages went out within %v", sent[len(sent)-1].Sub(sent[first]))
			}
		}
	})
}

func TestSignalsAndChangesStarveNeitherEachOtherNorTheRepeats(t *testing.T) {
	for _, greedySignals := range []bool{true, false} {
		box, announced, signals, changes := New(), epoch, 0, 0
		for second := range 600 {
			now := epoch.Add(time.Duration(second) * time.Second)
			box.Announce(wire.RoomAnnounce{Room: room, Players: second})
			box.Heard(room.Scope(), "peer")
			if greedySignals {
				for box.Send(room.Scope(), "peer", nil, now) == nil {
					signals++
				}
			} else if second%4 == 0 {
				if err := box.Send(room.Scope(), "peer", nil, now); err != nil {
					t.Fatalf("15 signals a minute did not fit, at second %d", second)
				}
			}
			for _, item := range box.Take(now, true, always) {
				if p, ok := item.Room.(wire.RoomAnnounce); ok && p.Players == second {
					announced, changes = now, changes+1
				}
			}
			if now.Sub(announced) > wire.RepeatInterval {
				t.Fatalf("no announcement for %v", now.Sub(announced))
			}
		}
		if greedySignals && signals < 200 || !greedySignals && changes < 40 {
			t.Errorf("ten minutes held %d signals and %d announcements", signals, changes)
		}
		end := epoch.Add(599 * time.Second)
		box.Withdraw(room.Scope(), end)
		if items := box.Take(end, true, always); len(items) != 1 || items[0].Room != (wire.RoomClose{Room: room, Reason: wire.HostLeft}) {
			t.Errorf("the goodbye = %+v", items)
		}
	}
}

func TestASignalIsHeldBrieflyAndThenCostsNothing(t *testing.T) {
	for after, want := range map[time.Duration]int{hold: 26, hold + 1: 0} {
		box := New()
		for range 26 {
			if err := box.Send(room.Scope(), "peer", nil, epoch); err != nil || len(box.Take(epoch, true, never)) != 0 {
				t.Fatalf("a signal was not held: %v", err)
			}
		}
		if err := box.Send(room.Scope(), "peer", nil, epoch); !errors.Is(err, ErrBudget) {
			t.Errorf("one signal too many: error = %v", err)
		}
		now := epoch.Add(after)
		if got := len(box.Take(now, true, always)); got != want || (box.Send(room.Scope(), "peer", nil, now) == nil) != (want == 0) {
			t.Errorf("%d signals went out after %v, want %d and only those charged", got, after, want)
		}
	}
}

func TestCallingTheAbsentLeavesRoomForAnswers(t *testing.T) {
	box := New()
	var calls []int
	for second := range 75 {
		now := epoch.Add(time.Duration(second) * time.Second)
		if box.Send(room.Scope(), "absent", nil, now) == nil {
			calls = append(calls, second)
		}
		box.Take(now, true, always)
	}
	if want := []int{0, 1, 2, 4, 8, 16, 32, 52, 72}; !slices.Equal(calls, want) {
		t.Errorf("calls went out at %v s, want %v", calls, want)
	}
	box, now := New(), epoch
	for ; now.Sub(epoch) < 30*time.Second; now = now.Add(time.Second) {
		for absent := range 7 {
			_ = box.Send(room.Scope(), identity.PeerID(fmt.Sprint(absent)), nil, now)
		}
		box.Take(now, true, always)
	}
	for answer := range answerReserve {
		box.Heard(room.Scope(), "0")
		if err := box.Send(room.Scope(), "0", nil, now); err != nil {
			t.Fatalf("answer %d: %v", answer, err)
		}
	}
}

func TestEachHostIsToldOnceAndTheLatestAgain(t *testing.T) {
	box := New()
	var told []string
	take := func(after time.Duration) {
		for _, item := range box.Take(epoch.Add(after), true, always) {
			told = append(told, fmt.Sprintf("%T %v", item.Room, item.Room))
		}
	}
	for _, host := range []identity.PeerID{"real", "real", "stranger", "real"} {
		if err := box.Attend(wire.RoomPresence{Room: room, Peer: "self", Host: host}); err != nil {
			t.Fatal(err)
		}
		take(0)
	}
	take(wire.RepeatInterval)
	box.Withdraw(room.Scope(), epoch.Add(wire.RepeatInterval))
	take(3 * wire.RepeatInterval)
	want := []string{
		"wire.RoomPresence {ours self real 0}",
		"wire.RoomPresence {ours self stranger 0}",
		"wire.RoomPresence {ours self real 0}",
		"wire.RoomPresenceLeft {ours self real}",
	}
	if !slices.Equal(told, want) {
		t.Errorf("published %q, want %q", told, want)
	}
}
