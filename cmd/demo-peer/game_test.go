package main

import (
	"fmt"
	"testing"
	"time"
)

func FuzzChannelFlag(f *testing.F) {
	f.Add("assets")
	f.Add("voice:unreliable:ordered:200ms")
	f.Fuzz(func(t *testing.T, text string) {
		var first, second channelFlag
		if first.UnmarshalText([]byte(text)) != nil {
			return
		}
		first.Label = "label"
		again := fmt.Sprintf("label:%d:%v", first.MaxRetransmits, first.MaxLifetime)
		for word, set := range map[string]bool{":unreliable": first.Unreliable, ":ordered": first.Ordered} {
			if set {
				again += word
			}
		}
		if err := second.UnmarshalText([]byte(again)); err != nil || second != first {
			t.Fatalf("%q is %+v, and %q is %+v (%v)", text, first, again, second, err)
		}
	})
}

func TestChannelFlagAsTyped(t *testing.T) {
	var got channelFlag
	want := channelFlag{Label: "Voice", Unreliable: true, Ordered: true, MaxLifetime: 200 * time.Millisecond}
	if err := got.UnmarshalText([]byte(` "Voice: Unreliable :ORDERED:200 ms" `)); err != nil || got != want {
		t.Fatalf("got %+v (%v), want %+v", got, err, want)
	}
}
