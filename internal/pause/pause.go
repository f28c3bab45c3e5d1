// Package pause is a sleep that a context cuts short.
package pause

import (
	"context"
	"time"
)

// For waits for d, or until ctx ends. It reports whether ctx goes on.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
