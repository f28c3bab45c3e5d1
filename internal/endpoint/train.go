package endpoint

import (
	"net/netip"
	"sync"
	"time"
)

const (
	// A full packet starts a train only if it follows another this closely, in a
	// transfer of this size. An ordinary message therefore never waits.
	trainGap     = 100 * time.Microsecond
	trainBacklog = 128 << 10
	// trainWait bounds the wait of a train whose transfer has paused.
	trainWait = 200 * time.Microsecond
	// joinAfter is how many full packets a socket receives before it takes whole
	// trains, which needs a large buffer.
	joinAfter = 256
	// maxTrainBytes is below the 64 KiB and 64 segments that the kernel takes.
	maxTrainBytes = 48 << 10
)

var trainPool = sync.Pool{New: func() any { return new([maxTrainBytes]byte) }}

// train gathers the back-to-back packets of a transfer, which the kernel then
// takes in one call and sends as separate datagrams.
type train struct {
	mu      sync.Mutex
	lastAt  time.Time // of the latest full packet
	socket  *socket
	to      netip.AddrPort
	buffer  *[maxTrainBytes]byte // nil while empty
	size    int
	segment int // the size of every packet but the last
	timer   *time.Timer
}

// send sends packet, in order, at once or with those that follow it.
func (t *train) send(s *socket, packet []byte, to netip.AddrPort, backlog int, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.buffer != nil && (s != t.socket || to != t.to || len(packet) > t.segment) {
		t.depart()
	}
	full := len(packet) >= fullPacket
	follows := full && backlog >= trainBacklog && now.Sub(t.lastAt) < trainGap
	if full {
		t.lastAt = now
	}
	if t.buffer == nil {
		if !follows || !s.segments.Load() {
			s.Send(packet, to)
			return
		}
		t.socket, t.to, t.segment, t.buffer = s, to, len(packet), trainPool.Get().(*[maxTrainBytes]byte)
		if t.timer == nil {
			t.timer = time.AfterFunc(trainWait, t.flush)
		} else {
			t.timer.Reset(trainWait)
		}
	}
	if t.size += copy(t.buffer[t.size:], packet); len(packet) < t.segment || t.size+t.segment > maxTrainBytes {
		t.depart()
	}
}

func (t *train) flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.buffer != nil {
		t.depart()
	}
}

func (t *train) depart() {
	t.timer.Stop()
	t.socket.sendSegments(t.buffer[:t.size], t.segment, t.to)
	trainPool.Put(t.buffer)
	t.buffer, t.size = nil, 0
}
