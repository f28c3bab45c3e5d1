package wire

import (
	"errors"
	"slices"
	"time"

	"github.com/roomlink/roomlink/identity"
)

// NonceLifetime is how long a nonce is remembered, inclusive. A message may be
// dated Freshness ahead when it is first seen, and is fresh for as long again.
const NonceLifetime = 2 * Freshness

// Reasons why a NonceTable refuses a nonce.
var (
	// ErrReplayed reports a nonce that its signer has already used.
	ErrReplayed = errors.New("nonce was already used")
	// ErrTableFull reports that no further nonce can be remembered for now.
	ErrTableFull = errors.New("too many recent nonces")
)

// NonceTable catches replays. When full it refuses new nonces, because
// forgetting a live one would let its message in again. An empty table holds
// no memory. It is not safe for concurrent use.
type NonceTable struct {
	limit int
	seen  map[nonceKey]struct{}
	queue []NonceEntry // Oldest first.
	added int          // Since the table was made.
}

// NonceEntry is one remembered nonce.
type NonceEntry struct {
	Signer identity.PeerID
	Nonce  Nonce
	Added  int64 // Unix milliseconds.
}

type nonceKey struct {
	signer identity.PeerID
	nonce  Nonce
}

// NewNonceTable returns a table that remembers at most limit nonces.
func NewNonceTable(limit int) *NonceTable { return &NonceTable{limit: limit} }

// Seen reports whether signer has used nonce. It lets a caller drop a replay
// before paying for its signature.
func (t *NonceTable) Seen(signer identity.PeerID, nonce Nonce, now time.Time) bool {
	t.expire(now)
	_, seen := t.seen[nonceKey{signer, nonce}]
	return seen
}

// Add remembers a nonce, or returns ErrReplayed or ErrTableFull. Add only
// verified messages, or a forger can use up another peer's nonces.
func (t *NonceTable) Add(signer identity.PeerID, nonce Nonce, now time.Time) error {
	if t.Seen(signer, nonce, now) {
		return ErrReplayed
	}
	if len(t.queue) >= t.limit {
		return ErrTableFull
	}
	if t.seen == nil {
		t.seen = map[nonceKey]struct{}{}
	}
	t.seen[nonceKey{signer, nonce}] = struct{}{}
	t.queue = append(t.queue, NonceEntry{signer, nonce, now.UnixMilli()})
	t.added++
	return nil
}

// Len frees the nonces that have expired and counts the rest.
func (t *NonceTable) Len(now time.Time) int {
	t.expire(now)
	return len(t.queue)
}

// Entries returns the table's contents, oldest first. Adding them to an empty
// table, each at its own time, restores it.
func (t *NonceTable) Entries() []NonceEntry { return slices.Clone(t.queue) }

// Since returns the live entries that were added after mark, and a mark for the
// next call. The first mark is zero.
func (t *NonceTable) Since(mark int) (entries []NonceEntry, next int) {
	return slices.Clone(t.queue[max(len(t.queue)-(t.added-mark), 0):]), t.added
}

func (t *NonceTable) expire(now time.Time) {
	oldest := now.Add(-NonceLifetime).UnixMilli()
	for len(t.queue) > 0 && t.queue[0].Added < oldest {
		delete(t.seen, nonceKey{t.queue[0].Signer, t.queue[0].Nonce})
		t.queue = t.queue[1:]
	}
	if len(t.queue) == 0 {
		t.seen, t.queue = nil, nil // A map never shrinks by itself.
	}
}
