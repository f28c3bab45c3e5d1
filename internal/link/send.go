package link

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Why a message was not queued.
var (
	ErrFull     = errors.New("send queue is full: the peer has yet to read what was sent; try later, or use SendWait")
	ErrTooLarge = errors.New("message is too large")
	ErrEnded    = errors.New("there is no link to this peer")
)

// Send queues a copy of message on a channel of the table, without blocking.
func (l *Link) Send(channel int, message []byte) error {
	_, err := l.send(l.lanes[channel+1], message, false)
	return err
}

// SendWait is Send, but waits for room instead of failing with ErrFull.
func (l *Link) SendWait(ctx context.Context, channel int, message []byte) error {
	for {
		space, err := l.send(l.lanes[channel+1], message, true)
		if space == nil {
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

// send queues message and has it written. If the lane is full and the caller
// will wait, it returns what to wait on.
func (l *Link) send(lane *lane, message []byte, willWait bool) (space <-chan struct{}, err error) {
	l.mu.Lock()
	idle, lone := lane.blocks.Len() == 0, false
	if err = l.queue(lane, message); err == nil && idle {
		now := time.Now()
		lone, lane.busyAt = lane.blocks.Len() == 1 && now.Sub(lane.busyAt) >= burstGap, now
	} else if willWait && errors.Is(err, ErrFull) {
		if l.space == nil {
			l.space = make(chan struct{})
		}
		space = l.space
	}
	l.mu.Unlock()
	// A lone message skips the wait for the writer. A burst gains more from it, by sharing blocks.
	if lone && l.writing.TryLock() {
		l.writeBlock(lane)
		l.writing.Unlock()
	} else if err == nil {
		l.wakeWriter()
	}
	return space, err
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
	return nil
}

// regain takes cost off what is outstanding on lane.
func (l *Link) regain(lane *lane, cost int) {
	if lane.outstanding -= cost; l.space != nil && !lane.channel.Unreliable {
		close(l.space)
		l.space = nil
	}
}

func (l *Link) wakeWriter() { l.writer.wake() }

// writeLanes moves blocks to pion, one from each lane in turn, so that a large
// message holds up no other channel.
func (l *Link) writeLanes() {
	l.writing.Lock()
	defer l.writing.Unlock()
	for busy := true; busy; {
		busy = false
		for _, lane := range l.lanes {
			busy = l.writeBlock(lane) || busy
		}
	}
	l.saidGoodbye = l.saidGoodbye || l.finishLeaving()
}

// writeBlock hands pion lane's next block, and reports whether it did. The
// caller holds l.writing.
func (l *Link) writeBlock(lane *lane) bool {
	b := l.take(lane)
	if b == nil {
		return false
	}
	defer b.release()
	_, err := lane.stream.Write(b.data)
	if err != nil && !lane.channel.Unreliable {
		l.broken()
	}
	return err == nil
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
	held, limit := lane.data.Load().BufferedAmount(), uint64(maxInFlight)
	if lane.channel.Unreliable && held >= minCongestionWindow {
		limit = max(congestionWindow(l.pc), minCongestionWindow)
		lane.data.Load().SetBufferedAmountLowThreshold(limit - 1)
		held = lane.data.Load().BufferedAmount()
	}
	return held < limit
}
