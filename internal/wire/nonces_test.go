package wire

import (
	"errors"
	"testing"
	"time"
)

func TestNonceTableRefusesRatherThanForgets(t *testing.T) {
	table := NewNonceTable(2)
	for i, step := range []struct {
		entry NonceEntry
		want  error
	}{
		{NonceEntry{"a", Nonce{1}, 0}, nil},
		{NonceEntry{"a", Nonce{1}, 0}, ErrReplayed},
		{NonceEntry{"b", Nonce{1}, 1000}, nil},
		{NonceEntry{"a", Nonce{2}, 60_000}, ErrTableFull},
		{NonceEntry{"a", Nonce{2}, 60_001}, nil},
		{NonceEntry{"b", Nonce{1}, 60_001}, ErrReplayed},
	} {
		if err := table.Add(step.entry.Signer, step.entry.Nonce, time.UnixMilli(step.entry.Added)); !errors.Is(err, step.want) {
			t.Errorf("step %d: got %v, want %v", i, err, step.want)
		}
	}
}

func TestNonceLastsWhileItsMessageIsFresh(t *testing.T) {
	signal := signedFrame(t, Message{Type: Offer, SDP: "v=0"})
	first, last := frameTime.Add(-Freshness), frameTime.Add(Freshness+999*time.Microsecond)
	table := NewNonceTable(1)
	if err := errors.Join(signal.Verify(first), table.Add(signal.Signer, signal.Nonce, first), signal.Verify(last)); err != nil {
		t.Fatal(err)
	}
	if !table.Seen(signal.Signer, signal.Nonce, last) {
		t.Error("forgotten while a replay would verify")
	}
	if table.Len(last.Add(time.Microsecond)) != 0 || table.seen != nil || table.queue != nil {
		t.Error("memory is held after the last nonce expired")
	}
}
