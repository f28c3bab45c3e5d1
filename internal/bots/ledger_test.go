package bots

import (
	"bytes"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/identity"
)

var ann, bob = identity.FromSeed([32]byte{1}).ID(), identity.FromSeed([32]byte{2}).ID()

func TestLedgerCatchesEveryFault(t *testing.T) {
	for _, test := range []struct {
		name    string
		arrive  func(a, b, c []byte) [][]byte
		lost    int
		failure string
	}{
		{"all", func(a, b, c []byte) [][]byte { return [][]byte{a, b, c} }, 0, ""},
		{"gap", func(a, _, c []byte) [][]byte { return [][]byte{a, c} }, 1, "1 of 3 reliable"},
		{"tail", func(a, b, _ []byte) [][]byte { return [][]byte{a, b} }, 1, "1 of 3 reliable"},
		{"repeat", func(a, b, c []byte) [][]byte { return [][]byte{a, b, b, c} }, 0, "twice"},
		{"swap", func(a, b, c []byte) [][]byte { return [][]byte{a, c, b} }, 1, "out of order"},
		{"damage", func(a, b, c []byte) [][]byte { return [][]byte{a, b[1:], c} }, 1, "damaged"},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := newLedger()
			l.enrol(ann)
			l.enrol(bob)
			var sent [][]byte
			for range 3 {
				_ = l.send(ann, bob, client.Reliable, func([]byte) error { return client.ErrQueueFull })
				_ = l.send(ann, bob, client.Reliable, func(data []byte) error { sent = append(sent, data); return nil })
			}
			for _, data := range test.arrive(sent[0], sent[1], sent[2]) {
				l.receive(bob, client.Event{Peer: ann, Channel: client.Reliable, Data: data, At: time.Now()})
			}
			s := l.summarize(Config{Room: "given"})
			if s.Lost() != test.lost || s.Refused != 3 || (s.Err() == nil) != (test.failure == "") {
				t.Errorf("%v: %+v", s.Err(), s)
			}
			if test.failure != "" {
				wantFailure(t, s, test.failure)
			}
		})
	}
}

func TestLateTicksMeanOverload(t *testing.T) {
	l := newLedger()
	for i := range 100_000 {
		l.ticked(time.Duration(i*7919%100_000) * time.Microsecond)
	}
	s := l.summarize(Config{Room: "given"})
	if lag := s.TickLag; !s.Overloaded() || (lag.P50-50*time.Millisecond).Abs() > time.Millisecond || (lag.P99-99*time.Millisecond).Abs() > time.Millisecond/5 {
		t.Errorf("lag from 0 to 100 ms: %+v", lag)
	}
}

func FuzzParseMessage(f *testing.F) {
	f.Add(message(ann, bob, 7, time.Second))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _, forBob := parseMessage(ann, bob, data)
		_, _, forAnn := parseMessage(bob, ann, data)
		if forAnn && forBob || forBob && !bytes.HasPrefix(data, []byte("bot "+ann.Short())) {
			t.Errorf("%q is accepted for the wrong pair", data)
		}
	})
}
