package link

import (
	"encoding/binary"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gammazero/deque"
	"github.com/pion/webrtc/v4"
)

// Sizes of messages.
const (
	MaxReliable   = 16 << 20
	MaxUnreliable = 64 << 10
	// maxSCTPMessage is advertised to the peer, and so bounds a plain link's messages.
	maxSCTPMessage = 256 << 10
	maxControl     = 256 << 10
)

// Flow control.
const (
	// Window bounds what a peer's game may leave unread on one reliable channel.
	// A message is accepted while less than this is outstanding.
	Window = 4 << 20
	// messageOverhead is charged on top of each message's bytes, for its place in the queues.
	messageOverhead = 64
	// maxUnreliableQueue bounds an unreliable channel's unsent messages.
	maxUnreliableQueue = 1 << 20
	// maxInFlight bounds what pion holds for a reliable lane, sent or not. It is
	// pion's own receive window.
	maxInFlight = 1 << 20
	// minCongestionWindow is SCTP's first window, and so always worth handing over.
	minCongestionWindow = 4380
	// staleAfter is when an unsent unreliable message is worth less than its successors.
	staleAfter = 100 * time.Millisecond
	// burstGap tells a lone message from one of a burst.
	burstGap = 200 * time.Microsecond
)

// Sizes of blocks.
const (
	// streamBlock lets two 16 KiB messages share a block with their prefixes.
	streamBlock = 33 << 10
	// datagramBlock fits one packet, so that one loss costs one block.
	datagramBlock = 1100
)

// Cost is what a message of size bytes counts against a window.
func Cost(size int) int { return size + messageOverhead }

// stream is a detached data channel. Read takes one SCTP message. If the buffer
// is too small, it keeps the message and returns io.ErrShortBuffer.
type stream interface {
	io.Reader
	io.Writer
}

// lane is one channel of one link.
type lane struct {
	index   int
	channel Channel
	claimed atomic.Bool                        // a data channel exists for it
	data    atomic.Pointer[webrtc.DataChannel] // nil until open

	// Guarded by Link.mu.
	stream      stream // nil until open
	blocks      deque.Deque[*block]
	busyAt      time.Time // when a message last found the queue empty
	queued      int       // bytes in blocks
	outstanding int       // cost of the messages that the peer's game has not read
	written     uint64    // bytes handed to SCTP
	read        uint64    // bytes handed to the sink

	unread   atomic.Int64  // cost received and not yet credited
	consumed atomic.Int64  // of which the game has read this much
	credited chan struct{} // wakes a plain link's reader
}

// block is one SCTP message in the making. The writer takes a block as soon as
// it can, so messages share one only when they would have waited anyway.
type block struct {
	data     []byte
	messages int
	cost     int
	since    time.Time // set on unreliable lanes
}

var blockPool = sync.Pool{New: func() any { return &block{data: make([]byte, 0, datagramBlock)} }}

func (b *block) release() {
	*b = block{data: b.data[:0]}
	blockPool.Put(b)
}

func (l *lane) newBlock() *block {
	b := blockPool.Get().(*block)
	if l.channel.Unreliable {
		b.since = time.Now()
	}
	l.blocks.PushBack(b)
	return b
}

// push queues a message. On a reliable lane of a roomlink link the blocks are
// cut from one byte stream; otherwise each holds whole messages.
func (l *lane) push(message []byte, plain bool) {
	var prefixBytes [binary.MaxVarintLen32]byte
	prefix, limit := prefixBytes[:0], 0
	if !plain {
		prefix, limit = binary.AppendUvarint(prefix, uint64(len(message))), streamBlock
		if l.channel.Unreliable {
			limit = datagramBlock
		}
	}
	size := len(prefix) + len(message)
	var b *block
	if l.blocks.Len() > 0 && !plain && len(l.blocks.Back().data)+size <= limit {
		b = l.blocks.Back()
	} else {
		b = l.newBlock()
	}
	if need := len(b.data) + size; need > cap(b.data) {
		b.data = slices.Grow(b.data, max(limit, min(need, streamBlock))-len(b.data)) // In one step, since it is filling up.
	}
	l.queued += size
	l.outstanding += Cost(len(message))
	b.messages++
	b.cost += Cost(len(message))
	b.data = append(b.data, prefix...)
	for limit == streamBlock && len(b.data)+len(message) > limit {
		fits := limit - len(b.data)
		b.data, message = append(b.data, message[:fits]...), message[fits:]
		b = l.newBlock()
	}
	b.data = append(b.data, message...)
}

func (l *lane) pop() *block {
	b := l.blocks.PopFront()
	l.queued -= len(b.data)
	return b
}

// shed drops an unreliable lane's oldest blocks while they are stale or too
// many, and returns how many messages they held.
func (l *lane) shed() (dropped uint64) {
	for l.blocks.Len() > 0 && (l.outstanding > maxUnreliableQueue || time.Since(l.blocks.Front().since) > staleAfter) {
		b := l.pop()
		l.outstanding -= b.cost
		dropped += uint64(b.messages)
		b.release()
	}
	return dropped
}
