package link

import "time"

// Cause is why a link ended.
type Cause string

// The causes that a link finds by itself. Its owner may give others to End.
const (
	// Left means that the peer said goodbye, and everything before that arrived.
	Left Cause = "left"
	// Closed means that the peer closed the connection without a complete goodbye.
	Closed Cause = "closed"
	// Misbehaved means that the peer broke the framing or flow control.
	Misbehaved Cause = "misbehaved"
	// Failed means that the connection could not be set up or kept.
	Failed Cause = "failed"
	// Flushed means that this side said goodbye, and the peer has everything.
	Flushed Cause = "flushed"
)

// lingerAfterGoodbye is how long the acknowledgement of a goodbye may take to
// reach the peer, which then closes first.
const lingerAfterGoodbye = time.Second

// End drops the connection without a goodbye. It does not wait, and does
// nothing to a link that is ending already.
func (l *Link) End(cause Cause) { l.end(cause, nil) }

// broken ends a link whose connection is gone, or is not to be waited for.
func (l *Link) broken() {
	l.hangUp()
	l.end(Closed, nil)
}

func (l *Link) hangUp() { l.hanging.Do(func() { close(l.hangup) }) }

func (l *Link) end(cause Cause, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endLocked(cause, err)
}

func (l *Link) endLocked(cause Cause, err error) {
	if l.cause == Closed && !l.drained && (cause == Left || cause == Flushed || cause == Misbehaved) {
		l.cause, l.err = cause, err // The last messages, read after the close, have explained it.
	}
	if l.cause != "" {
		return
	}
	l.cause, l.err, l.drained = cause, err, cause == Left
	defer close(l.ending) // Wait must find the worker below.
	l.config.Notify()
	l.workers.Go(func() { l.tearDown(cause) })
}

// tearDown closes the connection, and reports the end once its last message is read.
func (l *Link) tearDown(cause Cause) {
	if cause == Left {
		select {
		case <-l.hangup:
		case <-time.After(lingerAfterGoodbye):
		}
	}
	l.hangUp()
	l.writer.stop()
	l.paths.close(l.pc)
	// The readers go on until pion has handed over all that it had received.
	l.readers.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drained = true
	l.config.Notify()
}

// Wait returns when the link has ended, and released everything.
func (l *Link) Wait() {
	l.Start(nil)
	<-l.ending
	l.workers.Wait()
	l.writer.running.Wait()
}

// Close ends the link at once, and returns when it has released everything.
func (l *Link) Close() {
	l.broken()
	l.Wait()
}
