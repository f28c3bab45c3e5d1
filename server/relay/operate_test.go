package relay

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/pion/stun/v4"
)

func TestDrainRelaysUntilTheLastRelease(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		relayed := r.mustAllocate(r.newHost(), "a")
		ctx, cancel := context.WithTimeout(r.t.Context(), 20*time.Minute) // Past a refresh.
		defer cancel()
		r.Drain(ctx)
		_, err := r.allocate(r.newHost(), "b")
		wantCode(r.t, err, stun.CodeAllocQuotaReached)
		if peer, _ := r.socket(r.newHost(), "0"); ctx.Err() == nil || !passes(relayed, peer) || !passes(peer, relayed) {
			r.t.Error("the drain did not wait, or did not relay")
		}
		if got, want := r.Stats(), (Stats{Allocations: 1, Bytes: 2 * uint64(len("hello, relay"))}); got != want {
			r.t.Errorf("got %+v, want %+v", got, want)
		}
		check(r.t, relayed.Close())
		began := time.Now()
		if r.Drain(r.t.Context()); time.Since(began) > time.Second {
			r.t.Errorf("the drain went on for %v after the last release", time.Since(began))
		}
	})
}

func TestBanEndsAndRefusesAllocations(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		banned := r.newHost()
		theirs, others := r.mustAllocate(banned, "a"), r.mustAllocate(r.newHost(), "b")
		r.Ban(func(addr netip.Addr) bool { return addr == banned.Addr() })
		_, err := r.allocate(banned, "c")
		wantCode(r.t, err, stun.CodeAllocQuotaReached)
		if peer, _ := r.socket(r.newHost(), "0"); passes(theirs, peer) || !passes(others, peer) {
			r.t.Error("the ban hit the wrong allocation")
		}
	})
}
