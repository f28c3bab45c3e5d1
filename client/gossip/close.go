package gossip

import (
	"context"
	"errors"
	"slices"
	"time"
)

// farewell bounds how long Close waits for the node's last messages to arrive.
const farewell = time.Second

// Close closes every topic, gives their goodbyes up to a second to arrive, and
// releases the node's sockets. It may be called again.
func (n *Node) Close() error {
	n.closing.Do(func() {
		n.mu.Lock()
		n.closed = true
		for _, t := range n.topics {
			t.release()
		}
		n.notify()
		n.mu.Unlock()
		n.step()
		n.flush()
		n.closeErr = n.stop()
	})
	return n.closeErr
}

// flush waits until recent messages have been written and read, because closing
// a connection discards what is still on its way.
func (n *Node) flush() {
	ctx, cancel := context.WithTimeout(n.life, farewell)
	defer cancel()
	recent := false
	_ = n.await(ctx, func() bool {
		recent = time.Since(n.published) < farewell
		for _, nb := range n.neighbours {
			if recent && nb.owed != nil {
				return false
			}
		}
		return true
	})
	if recent {
		n.streams.finish(ctx)
	}
}

func (n *Node) stop() error {
	n.mu.Lock()
	n.closed = true // From here on, nothing joins workers.
	n.mu.Unlock()
	n.end()
	var errs []error
	for _, cleanup := range slices.Backward(n.cleanups) {
		errs = append(errs, cleanup.Close())
	}
	n.workers.Wait()
	return errors.Join(errs...)
}

type closerFunc func()

func (f closerFunc) Close() error {
	f()
	return nil
}
