package netguard

import (
	"context"
	"sync"
	"time"
)

// Race opens n alternatives in order, each after the one before has failed or
// had its head start. It returns the first to succeed, having closed the
// others, or else the error of the first alternative. n must be positive.
func Race[T interface{ Close() error }](ctx context.Context, n int, headStart time.Duration, open func(context.Context, int) (T, error)) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		running sync.WaitGroup
		first   sync.Once
		winner  T
		won     bool
		errs    = make([]error, n)
	)
	for i := 0; i < n && (i == 0 || ctx.Err() == nil); i++ {
		ended := make(chan struct{})
		running.Go(func() {
			defer close(ended)
			opened, err := open(ctx, i)
			if errs[i] = err; err != nil {
				return
			}
			kept := false
			first.Do(func() { winner, won, kept = opened, true, true })
			cancel()
			if !kept {
				_ = opened.Close()
			}
		})
		select {
		case <-ended:
		case <-ctx.Done():
		case <-time.After(headStart):
		}
	}
	running.Wait()
	if won {
		return winner, nil
	}
	return winner, errs[0]
}
