// Package limit decides how much incoming gossip is taken, from each publisher
// and through each neighbour. It does no I/O and reads no clock, and nothing in
// it is safe for concurrent use.
package limit

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	maxSources      = 4096
	noncesPerSource = 64
)

// ErrRate reports a source that has used up its messages for this minute.
var ErrRate = errors.New("source publishes too often")

// Sources catches replays and enforces each publisher's rate.
type Sources struct {
	recent *simplelru.LRU[identity.PeerID, *source]
}

type source struct {
	nonces []wire.Nonce // Oldest first.
	since  time.Time
	count  int
}

// NewSources returns a table that has seen nobody.
func NewSources() *Sources { return &Sources{newLRU[identity.PeerID, *source](maxSources)} }

// Admit counts a verified message, or returns wire.ErrReplayed or ErrRate. A
// replay is not counted, or anyone could use up another peer's rate.
func (s *Sources) Admit(signer identity.PeerID, nonce wire.Nonce, now time.Time) error {
	from, ok := s.recent.Get(signer)
	if !ok {
		from = &source{since: now}
		s.recent.Add(signer, from)
	}
	if slices.Contains(from.nonces, nonce) {
		return wire.ErrReplayed
	}
	if now.Sub(from.since) >= wire.SourceWindow {
		from.since, from.count = now, 0
	}
	if from.count == wire.MaxSourceMessages {
		return ErrRate
	}
	from.count++
	if len(from.nonces) == noncesPerSource {
		from.nonces = slices.Delete(from.nonces, 0, 1)
	}
	from.nonces = append(from.nonces, nonce)
	return nil
}

func newLRU[K comparable, V any](size int) *simplelru.LRU[K, V] {
	cache, _ := simplelru.NewLRU[K, V](size, nil) // Only a size below 1 fails.
	return cache
}
