package link

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

// Small messages are cut from slabs, which double in size while a lane is in use.
const (
	minSlab = 256
	maxSlab = 16 << 10
)

// Sink takes a link's messages. It is called from one goroutine per channel,
// and must not block. It owns the messages' bytes, but not the outer slice.
// For each message of a reliable channel it must in time call Consumed.
type Sink func(channel int, messages [][]byte)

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
		} else if messages, err = frames.split(messages, chunk); err == nil && lane.channel.Unreliable && frames.missing > 0 {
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

// slab is an allocation that received bytes are cut from.
type slab struct {
	size int
	rest []byte
}

var scratchPool = sync.Pool{New: func() any { return new([maxSCTPMessage]byte) }}

// read returns the stream's next message. An idle lane holds no large buffer:
// one is borrowed only when a message is waiting that does not fit.
func (s *slab) read(from stream) ([]byte, error) {
	n, err := from.Read(s.rest)
	if errors.Is(err, io.ErrShortBuffer) {
		scratch := scratchPool.Get().(*[maxSCTPMessage]byte)
		defer scratchPool.Put(scratch)
		if n, err = from.Read(scratch[:]); n >= maxSlab/8 {
			return slices.Clip(slices.Clone(scratch[:n])), err
		}
		s.size = min(max(2*s.size, n, minSlab), maxSlab)
		s.rest = make([]byte, s.size)
		copy(s.rest, scratch[:n])
	}
	chunk := s.rest[:n:n]
	s.rest = s.rest[n:]
	return chunk, err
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

// deframer cuts a lane's chunks into messages. Each message has its length in
// front, as a varint that is never split between chunks.
type deframer struct {
	limit   int
	partial []byte
	missing int
}

// split appends the messages that chunk completes. Whole ones share its memory.
func (d *deframer) split(messages [][]byte, chunk []byte) ([][]byte, error) {
	for len(chunk) > 0 {
		if d.missing == 0 {
			size, n := binary.Uvarint(chunk)
			if n <= 0 || size > uint64(d.limit) {
				return nil, fmt.Errorf("message length is malformed or over the limit of %d", d.limit)
			}
			if chunk = chunk[n:]; int(size) <= len(chunk) {
				messages, chunk = append(messages, chunk[:size:size]), chunk[size:]
				continue
			}
			d.missing = int(size)
		}
		n := min(d.missing, len(chunk))
		if cap(d.partial)-len(d.partial) < n {
			// Memory follows what has arrived, not what the peer has claimed.
			d.partial = slices.Grow(d.partial, min(d.missing, 8*(len(d.partial)+n)))
		}
		d.partial, d.missing, chunk = append(d.partial, chunk[:n]...), d.missing-n, chunk[n:]
		if d.missing == 0 {
			messages, d.partial = append(messages, slices.Clip(d.partial)), nil
		}
	}
	return messages, nil
}
