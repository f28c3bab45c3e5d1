package link

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Why a message was not queued.
var (
	ErrFull     = errors.New("send queue is full: the peer is slow or has stopped reading")
	ErrTooLarge = errors.New("message is too large")
	ErrEnded    = errors.New("peer is not in the room")
)

// Send queues a copy of message on a channel of the table, without blocking.
func (l *Link) Send(channel int, message []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.queue(l.lanes[channel+1], message)
}

// SendWait is Send, but waits for room instead of failing with ErrFull.
func (l *Link) SendWait(ctx context.Context, channel int, message []byte) error {
	for {
		l.mu.Lock()
		err := l.queue(l.lanes[channel+1], message)
		full := errors.Is(err, ErrFull)
		if full && l.space == nil {
			l.space = make(chan struct{})
		}
		space := l.space
		l.mu.Unlock()
		if !full {
			return err
		}
		select {
		case <-space:
		case <-l.ending:
		case <-ctx.Done():
			return fmt.Errorf("%w (%w)", ErrFull, ctx.Err())
		}
	}
}

func (l *Link) queue(lane *lane, message []byte) error {
	switch err := lane.channel.CheckSize(len(message), l.peerLimit); {
	case l.cause != "" || l.leaving:
		return ErrEnded
	case err != nil:
		return err
	case lane.outstanding >= Window:
		return ErrFull
	}
	lane.push(message, l.plain)
	if lane.outstanding > maxUnreliableQueue && lane.channel.Unreliable {
		l.dropped += lane.shed()
	}
	l.wakeWriter()
	return nil
}

func (l *Link) wakeWriter() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// regain takes cost off what is outstanding on lane.
func (l *Link) regain(lane *lane, cost int) {
	if lane.outstanding -= cost; l.space != nil && !lane.channel.Unreliable {
		close(l.space)
		l.space = nil
	}
}

// Leave stops taking messages and delivers those that are queued. The link
// then ends as Flushed, or as Left if the peer leaves too.
func (l *Link) Leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leaving = true
	for _, lane := range l.lanes {
		if l.plain && lane.data != nil {
			// A plain peer says nothing back, so SCTP's acknowledgement has to do.
			lane.data.SetBufferedAmountLowThreshold(0)
		}
	}
	l.wakeWriter()
}

// writeLanes moves blocks to pion, one from each lane in turn, so that a large
// message holds up no other channel.
func (l *Link) writeLanes() {
	saidGoodbye := false
	for {
		select {
		case <-l.wake:
		case <-l.hangup:
			return
		}
		for busy := true; busy; {
			busy = false
			for _, lane := range l.lanes {
				if b := l.take(lane); b != nil {
					_, err := lane.stream.Write(b.data)
					b.release()
					if busy = true; err != nil && !lane.channel.Unreliable {
						l.broken()
						return
					}
				}
			}
		}
		saidGoodbye = saidGoodbye || l.finishLeaving()
	}
}

// take returns lane's next block, if pion has room for it.
func (l *Link) take(lane *lane) *block {
	l.mu.Lock()
	defer l.mu.Unlock()
	if lane.channel.Unreliable {
		l.dropped += lane.shed()
	}
	if lane.blocks.Len() == 0 || lane.stream == nil || !l.pionHasRoom(lane) {
		return nil
	}
	b := lane.pop()
	lane.written += uint64(len(b.data))
	if l.plain || lane.channel.Unreliable || lane.index == 0 {
		l.regain(lane, b.cost) // No credit will come for it.
	}
	return b
}

// pionHasRoom reports whether lane may hand pion another block, and otherwise
// has the writer woken when it may. pion never drops what it has not sent yet,
// so an unreliable lane gives it no more than can leave at once.
func (l *Link) pionHasRoom(lane *lane) bool {
	held, limit := lane.data.BufferedAmount(), uint64(maxInFlight)
	if lane.channel.Unreliable && held >= minCongestionWindow {
		limit = max(congestionWindow(l.pc), minCongestionWindow)
		lane.data.SetBufferedAmountLowThreshold(limit - 1)
		held = lane.data.BufferedAmount()
	}
	return held < limit
}

// finishLeaving says goodbye once every reliable lane is empty, and reports whether it has.
func (l *Link) finishLeaving() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.leaving || slices.ContainsFunc(l.lanes, func(lane *lane) bool {
		return !lane.channel.Unreliable && (lane.blocks.Len() > 0 || l.plain && lane.data != nil && lane.data.BufferedAmount() > 0)
	}) {
		return false
	}
	if l.plain {
		l.endLocked(Flushed, nil)
		return true
	}
	var written []uint64
	for _, lane := range l.lanes[1:] {
		written = append(written, lane.written)
	}
	l.sendControl(controlFrame{Goodbye: written})
	return true
}
