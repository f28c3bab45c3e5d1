package netguard_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/internal/netguard"
)

// runner is one alternative of a race. Times are in seconds.
type runner struct {
	takes           int  // seconds
	fails, stubborn bool // A stubborn runner ignores cancellation.
	fate            string
}

func (r *runner) Close() error {
	r.fate += " closed"
	return nil
}

func TestRace(t *testing.T) {
	const headStart, timeout = 10 * time.Second, 100 * time.Second
	for name, test := range map[string]struct {
		runners []runner
		want    string
		fates   []string
	}{
		"the first wins alone": {
			[]runner{{takes: 9}, {}}, "<nil> after 9s", []string{"0s won", ""},
		},
		"a failure ends the head start": {
			[]runner{{takes: 2, fails: true}, {takes: 1}}, "<nil> after 3s", []string{"0s", "2s won"},
		},
		"the slow are overtaken": {
			[]runner{{takes: 99}, {takes: 99}, {takes: 1}, {}}, "<nil> after 21s", []string{"0s", "10s", "20s won", ""},
		},
		"a late success is closed": {
			[]runner{{takes: 15, stubborn: true}, {takes: 1}}, "<nil> after 15s", []string{"0s closed", "10s won"},
		},
		"the first one's error is kept": {
			[]runner{{takes: 30, fails: true}, {fails: true}}, "runner 0 failed after 30s", []string{"0s", "10s"},
		},
		"the context ends it": {
			[]runner{{takes: 999}, {takes: 999}}, "context deadline exceeded after 1m40s", []string{"0s", "10s"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer cancel()
				start := time.Now()
				winner, err := netguard.Race(ctx, len(test.runners), headStart, func(ctx context.Context, i int) (*runner, error) {
					r := &test.runners[i]
					r.fate = time.Since(start).String()
					if r.stubborn {
						ctx = context.WithoutCancel(ctx)
					}
					select {
					case <-ctx.Done():
						return nil, ctx.Err()
					case <-time.After(time.Duration(r.takes) * time.Second):
					}
					if r.fails {
						return nil, fmt.Errorf("runner %d failed", i)
					}
					return r, nil
				})
				if winner != nil {
					winner.fate += " won"
				}
				var fates []string
				for _, r := range test.runners {
					fates = append(fates, r.fate)
				}
				if got := fmt.Sprint(err, " after ", time.Since(start)); got != test.want || !slices.Equal(fates, test.fates) {
					t.Errorf("got %s with %q, want %s with %q", got, fates, test.want, test.fates)
				}
			})
		})
	}
}
