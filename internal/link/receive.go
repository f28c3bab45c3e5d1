package link

import (
	"errors"
	"fmt"
	"io"
)

// Sink takes a link's messages. It is called from one goroutine per channel,
// and must not block. It owns the messages' bytes, but not the outer slice.
// For each message of a reliable channel it must in time call Consumed.
type Sink func(channel int, messages [][]byte)

// Start begins to hand messages to sink, or to discard them if it is nil. Until
// then they wait, and a link that has opened does not count as ended. Only the
// first call has an effect.
func (l *Link) Start(sink Sink) {
	l.starting.Do(func() {
		l.sink = sink
		close(l.started)
	})
}

// Consumed says that the game has read a reliable message of size bytes, which
// lets the peer send more.
func (l *Link) Consumed(channel, size int) {
	lane := l.lanes[channel+1]
	if lane.consumed.Add(int64(Cost(size))) < Window/4 {
		return
	}
	cost := lane.consumed.Swap(0)
	lane.unread.Add(-cost)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.plain {
		l.sendControl(controlFrame{Credit: &credit{Channel: channel, Cost: int(cost)}})
	}
	select {
	case lane.credited <- struct{}{}:
	default:
	}
}

func (l *Link) readLane(lane *lane) {
	<-l.started
	plain := l.Plain()
	if plain && lane.index == 0 {
		return
	}
	frames := deframer{limit: MaxReliable}
	if lane.index == 0 {
		frames.limit = maxControl
	} else if lane.channel.Unreliable {
		frames.limit = MaxUnreliable
	}
	var slab slab
	var messages [][]byte
	for {
		chunk, err := slab.read(lane.stream)
		switch {
		case errors.Is(err, io.ErrShortBuffer):
			l.end(Misbehaved, fmt.Errorf("peer sent more than %d bytes at once", maxSCTPMessage))
			return
		case err != nil && plain && lane.channel.Unreliable:
			return // A plain peer may close this channel and go on.
		case err != nil:
			l.broken()
			return
		}
		if plain {
			messages = append(messages, chunk)
		} else {
			messages, err = frames.split(messages, chunk)
		}
		if err == nil && lane.channel.Unreliable && frames.missing > 0 {
			err = errors.New("unreliable message is cut short")
		}
		if err == nil {
			err = l.deliver(lane, messages, len(chunk), plain)
		}
		if err != nil {
			l.end(Misbehaved, err)
			return
		}
		clear(messages)
		messages = messages[:0]
	}
}

// deliver hands over the messages that a chunk of size bytes has completed.
func (l *Link) deliver(lane *lane, messages [][]byte, size int, plain bool) error {
	if lane.index == 0 {
		return l.receiveControl(messages)
	}
	if l.sink == nil {
		return nil
	}
	if lane.channel.Unreliable {
		l.sink(lane.index-1, messages)
		return nil
	}
	cost, last := 0, 0
	for _, message := range messages {
		last = Cost(len(message))
		cost += last
	}
	// A roomlink peer is always read, so that its other channels stay alive; the
	// credits hold it back. A plain peer is held back by not being read.
	if unread := lane.unread.Add(int64(cost)); !plain && last > 0 && unread-int64(last) >= Window {
		return errors.New("peer sent beyond its window")
	}
	l.sink(lane.index-1, messages)
	for plain && lane.unread.Load() >= Window {
		select {
		case <-lane.credited:
		case <-l.hangup:
			return nil
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	lane.read += uint64(size)
	l.checkFarewell()
	return nil
}
