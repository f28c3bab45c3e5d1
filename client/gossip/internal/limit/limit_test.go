package limit

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
)

var epoch = time.UnixMilli(1e12)

func TestASourceGetsThirtyMessagesAMinute(t *testing.T) {
	sources := NewSources()
	expect := func(nonce byte, after time.Duration, want error) {
		t.Helper()
		if err := sources.Admit("a", wire.Nonce{nonce}, epoch.Add(after)); !errors.Is(err, want) {
			t.Fatalf("nonce %d after %v: error = %v, want %v", nonce, after, err, want)
		}
	}
	for nonce := range byte(wire.MaxSourceMessages) {
		expect(nonce, 0, nil)
		expect(nonce, 0, wire.ErrReplayed)
	}
	expect(100, time.Minute-1, ErrRate)
	if err := sources.Admit("b", wire.Nonce{}, epoch); err != nil {
		t.Errorf("another source: %v", err)
	}
	expect(100, time.Minute, nil)
	expect(0, time.Minute, wire.ErrReplayed)
}

func drain(budget *Budget, neighbour string, class Class, size int) (allowed int) {
	for range 10_000 {
		if budget.Allow(neighbour, class, size, epoch) {
			allowed++
		}
	}
	return allowed
}

func TestAFloodSpendsOnlyItsOwnShare(t *testing.T) {
	budget, rooms := NewBudget(), Class{Relayed: true}
	share := quotas[rooms].each.messageBurst
	if a, b := drain(budget, "a", rooms, 600), drain(budget, "b", rooms, 600); a != share || b != share {
		t.Errorf("two neighbours got %d and %d messages, want %d each", a, b, share)
	}
	if got := drain(budget, "a", Class{Signal: true, Relayed: true}, wire.MaxGossipBytes); got != 64 {
		t.Errorf("%d of the largest signals fit, want 4 MiB", got)
	}
}

func TestAllNeighboursTogetherStayWithinMaxBurst(t *testing.T) {
	budget, total := NewBudget(), 0
	for class := range quotas {
		for i := range 20 {
			total += drain(budget, fmt.Sprint(i), class, 100)
		}
	}
	if total != MaxBurst {
		t.Errorf("%d messages fit, want %d", total, MaxBurst)
	}
}

func TestOneNeighbourMayRelayFiveThousandRoomsOfEight(t *testing.T) {
	const messages = 5000 * 8 * 2
	budget := NewBudget()
	for i := range messages {
		if !budget.Allow("bootstrap", Class{Relayed: true}, 600, epoch.Add(time.Duration(i)*time.Minute/messages)) {
			t.Fatalf("message %d of a minute's %d did not fit", i, messages)
		}
	}
}
