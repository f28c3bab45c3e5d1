package endpoint

import (
	"fmt"
	"testing"
	"time"
)

func TestOnlyTheTailOfAStalledTransferIsRepeated(t *testing.T) {
	for name, test := range map[string]struct {
		backlog, later int
		want           string
	}{
		"large updates": {0, 0, ""},
		"acknowledged":  {9000, 0, ""},
		"stalled":       {9000, 9000, "60ms 120ms 180ms 240ms 300ms 360ms 420ms 480ms "},
	} {
		var tails tails
		start, got := time.Unix(1, 0), ""
		for _, size := range []int{1200, 1201, 150} {
			tails.sent(make([]byte, size), test.backlog, start)
		}
		for now := start; !now.IsZero(); {
			packet, next := tails.due(func() int { return test.later }, now, 40*time.Millisecond)
			if len(packet) == 1201 {
				got += fmt.Sprint(now.Sub(start), " ")
			}
			now = next
		}
		if got != test.want || tails.data != nil {
			t.Errorf("%s: repeated %q, want %q and no packet kept", name, got, test.want)
		}
	}
}

func TestARepeatedTailGetsItsAcknowledgementAgain(t *testing.T) {
	var tails tails
	full := make([]byte, 1200)
	if tails.received(full, false) != nil {
		t.Error("a first arrival is answered")
	}
	tails.sent(make([]byte, 61), 0, time.Time{})
	tails.sent(make([]byte, 150), 0, time.Time{})
	if got := len(tails.received(full, true)); got != 61 {
		t.Errorf("a repeat is answered with %d bytes", got)
	}
}
