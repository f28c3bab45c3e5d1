package limit

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

// Class is a kind of traffic with a budget of its own, so that a flood of one
// kind takes nothing from another.
type Class struct {
	// Signal is true on a scope's topic, and false on the rooms topic.
	Signal bool
	// Relayed is true unless the neighbour claims to be the publisher.
	Relayed bool
}

// quota is a rate per second, and the burst above it.
type quota struct{ messages, messageBurst, bytes, byteBurst int }

const (
	mib         = 1 << 20
	maxAccounts = 16384
	// MaxBurst is how many messages all classes together may bring at once.
	MaxBurst = 2048 + 3*1024
)

// A neighbour's own messages get twice what a source may publish. Relayed room
// traffic is sized for 5,000 rooms of eight, each peer repeating twice a minute.
var quotas = map[Class]struct{ each, all quota }{
	{Signal: false, Relayed: false}: {quota{1, 60, mib / 16, 2 * mib}, quota{500, 1024, mib, 8 * mib}},
	{Signal: true, Relayed: false}:  {quota{1, 60, mib / 16, 2 * mib}, quota{500, 1024, 4 * mib, 16 * mib}},
	{Signal: false, Relayed: true}:  {quota{1500, 1024, mib, 4 * mib}, quota{2000, 2048, 2 * mib, 8 * mib}},
	{Signal: true, Relayed: true}:   {quota{250, 512, mib, 4 * mib}, quota{500, 1024, 4 * mib, 16 * mib}},
}

// Budget bounds the work that neighbours can cause, before any of it is done.
type Budget struct {
	all  map[Class]bucket
	each *simplelru.LRU[account, bucket]
}

type account struct {
	neighbour string
	class     Class
}

type bucket struct{ messages, bytes *rate.Limiter }

// NewBudget returns an unspent budget.
func NewBudget() *Budget {
	b := &Budget{all: map[Class]bucket{}, each: newLRU[account, bucket](maxAccounts)}
	for class, quota := range quotas {
		b.all[class] = quota.all.bucket()
	}
	return b
}

// Allow charges one message of size bytes, and reports whether it fits. What a
// neighbour sends beyond its own share costs the others nothing.
func (b *Budget) Allow(neighbour string, class Class, size int, now time.Time) bool {
	own, ok := b.each.Get(account{neighbour, class})
	if !ok {
		own = quotas[class].each.bucket()
		b.each.Add(account{neighbour, class}, own)
	}
	return own.take(size, now) && b.all[class].take(size, now)
}

func (q quota) bucket() bucket {
	return bucket{rate.NewLimiter(rate.Limit(q.messages), q.messageBurst), rate.NewLimiter(rate.Limit(q.bytes), q.byteBurst)}
}

func (b bucket) take(size int, now time.Time) bool {
	return b.messages.AllowN(now, 1) && b.bytes.AllowN(now, size)
}
