package endpoint

import (
	"fmt"
	"testing"
	"time"
)

// repeated returns the sizes and times, after start, of what t repeats.
func repeated(t *tails, start time.Time) (log string) {
	for now := start; !now.IsZero(); {
		packets, next := t.due(now, 40*time.Millisecond)
		for _, packet := range packets {
			log += fmt.Sprintf("%d@%v ", len(packet), now.Sub(start))
		}
		now = next
	}
	return log
}

func TestOnlyTheTailOfATransferIsRepeated(t *testing.T) {
	const in, out = true, false
	type packet struct {
		incoming bool
		size     int
	}
	for name, test := range map[string]struct {
		packets []packet
		want    string
	}{
		"play":      {[]packet{{out, 150}, {in, 150}, {out, 60}}, ""},
		"sending":   {[]packet{{out, 1200}, {in, 60}, {out, 1201}, {out, 150}}, "1201@60ms 1201@120ms "},
		"receiving": {[]packet{{in, 1200}, {out, 60}, {in, 1200}, {out, 61}, {out, 150}}, "61@60ms 61@120ms "},
	} {
		var tails tails
		start := time.Unix(1, 0)
		for _, packet := range test.packets {
			if packet.incoming {
				tails.received(make([]byte, packet.size))
			} else {
				tails.sent(make([]byte, packet.size), start)
			}
		}
		if got := repeated(&tails, start); got != test.want || tails.data.packet != nil || tails.ack.packet != nil {
			t.Errorf("%s: repeated %q, want %q and no packet kept", name, got, test.want)
		}
	}
}
