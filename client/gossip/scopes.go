package gossip

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/roomlink/roomlink/internal/wire"
)

const (
	// maxScopes bounds a player's scopes, and those carried for one peer.
	maxScopes = 64
	// maxCarried bounds a bootstrap node's scopes.
	maxCarried = 6000
	// linger keeps a scope subscribed after its last use. Leaving a GossipSub
	// mesh starts a backoff, which a quick return would have to sit out.
	linger = 30 * time.Second
)

// scopeSet decides which scopes' topics the node subscribes to.
type scopeSet struct {
	limit   int
	users   map[wire.Scope]int
	idle    *simplelru.LRU[wire.Scope, time.Time]
	changed map[wire.Scope]bool
}

func newScopeSet(carry bool) *scopeSet {
	s := &scopeSet{limit: maxScopes, users: map[wire.Scope]int{}, changed: map[wire.Scope]bool{}}
	if carry {
		s.limit = maxCarried
	}
	s.idle, _ = simplelru.NewLRU[wire.Scope, time.Time](s.limit, nil) // Only a size below 1 fails.
	return s
}

// acquire adds a user of scope. It reports false if too many scopes are in use.
func (s *scopeSet) acquire(scope wire.Scope) bool {
	if s.users[scope] == 0 && !s.idle.Remove(scope) {
		if len(s.users) == s.limit {
			return false
		}
		if len(s.users)+s.idle.Len() == s.limit {
			s.dropIdlest()
		}
		s.changed[scope] = true
	}
	s.users[scope]++
	return true
}

func (s *scopeSet) release(scope wire.Scope, now time.Time) {
	if s.users[scope]--; s.users[scope] == 0 {
		delete(s.users, scope)
		s.idle.Add(scope, now)
	}
}

func (s *scopeSet) expire(now time.Time) {
	for {
		if _, since, ok := s.idle.GetOldest(); !ok || now.Sub(since) < linger {
			return
		}
		s.dropIdlest()
	}
}

func (s *scopeSet) dropIdlest() {
	scope, _, _ := s.idle.RemoveOldest()
	s.changed[scope] = false
}

// changes returns the scopes to join (true) and to leave since the last call.
func (s *scopeSet) changes() map[wire.Scope]bool {
	if len(s.changed) == 0 {
		return nil
	}
	changed := s.changed
	s.changed = map[wire.Scope]bool{}
	return changed
}
