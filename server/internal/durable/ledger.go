package durable

import (
	"cmp"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/front"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

// windows is the state of an address's ledger.
type windows struct{ Connects, Tokens reducer.Window }

// stepLedger reads the ledger afresh each time: it is small, and seldom asked.
func stepLedger(event Event, settings settings, store Store, now time.Time) (reply Reply, err error) {
	nonces := wire.NewNonceTable(front.MaxTokenNonces)
	journal, err := openJournal(store, readState(store), nonces)
	if err != nil {
		return reply, err
	}
	var counts windows
	if err := json.Unmarshal([]byte(cmp.Or(journal.state, "{}")), &counts); err != nil {
		return reply, fmt.Errorf("stored rate windows: %w", err)
	}
	count := func(window *reducer.Window) {
		if !window.Allow(now, settings.rateLimit) {
			reply.Answer = front.Later(front.StatusTooManyRequests, window.Remaining(now))
		}
	}
	switch event.Kind {
	case countConnect:
		count(&counts.Connects)
	case peekConnect:
		count(new(counts.Connects))
	case countToken:
		count(&counts.Tokens)
	case grantToken:
		var request wire.TokenRequest
		if request, reply.Answer = settings.issuer.Read([]byte(event.Token)); reply.Answer.Status == 0 {
			reply.Answer = settings.issuer.Grant(request, nonces, now)
		}
	}
	var state []byte
	if counts != (windows{}) {
		state, err = json.Marshal(counts)
	}
	reply.Write = journal.changes(string(state), expiry(counts, nonces, now), now, false)
	return reply, err
}

// expiry returns when a ledger will hold nothing live, or zero if that is so now.
func expiry(counts windows, nonces *wire.NonceTable, now time.Time) time.Time {
	left := time.Duration(-1)
	for _, window := range []reducer.Window{counts.Connects, counts.Tokens} {
		if window.Count > 0 {
			left = max(left, window.Remaining(now))
		}
	}
	for _, entry := range nonces.Entries() {
		left = max(left, time.UnixMilli(entry.Added).Add(wire.NonceLifetime).Sub(now))
	}
	if left < 0 {
		return time.Time{}
	}
	return now.Add(left + time.Millisecond)
}
