package link

import (
	"io"
	"sync"
	"syscall/js"

	"github.com/gammazero/deque"
	"github.com/pion/webrtc/v4"
)

// maxUnreadBytes bounds a channel whose reader waits, since a page cannot push
// back on SCTP. Only a plain peer can exceed it, which ends the link.
const maxUnreadBytes = 4 * Window

// congestionWindow is hidden from a page, whose buffered amount falls only
// between turns of the event loop. This lets one frame's messages out in one
// turn, and leaves little to go stale on a slow path.
func congestionWindow(*webrtc.PeerConnection) uint64 { return 16 << 10 }

// browserStream gives a browser's channel the reads of a detached one.
type browserStream struct {
	channel  *webrtc.DataChannel
	changed  *sync.Cond
	messages deque.Deque[js.Value] // of Uint8Array
	unread   int
	closed   bool
}

var (
	uint8Array  = js.Global().Get("Uint8Array")
	textEncoder = js.Global().Get("TextEncoder").New()
)

// watchChannel calls opened when channel has opened, and drained whenever its
// buffered amount falls to the threshold. pion's own handlers would never be released.
func (p *paths) watchChannel(channel *webrtc.DataChannel, drained func(), opened func(stream, error)) {
	s, target := &browserStream{channel: channel, changed: sync.NewCond(new(sync.Mutex))}, channel.JSValue()
	target.Set("binaryType", "arraybuffer")
	p.listen(target, "message", func(event js.Value) { s.push(event.Get("data")) })
	p.listen(target, "bufferedamountlow", func(js.Value) { drained() })
	// The path is known by the time that the game hears of the peer.
	p.listen(target, "open", func(js.Value) { p.sample(func() { opened(s, nil) }) })
	p.listen(target, "close", func(js.Value) { s.close() })
	p.onClose(s.close)
}

func (s *browserStream) push(data js.Value) {
	if data.Type() == js.TypeString {
		data = textEncoder.Call("encode", data)
	} else {
		data = uint8Array.New(data)
	}
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	if s.closed = s.closed || s.unread > maxUnreadBytes; !s.closed {
		s.messages.PushBack(data)
		s.unread += Cost(data.Length())
	}
	s.changed.Signal()
}

func (s *browserStream) close() {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	s.closed = true
	s.changed.Signal()
}

func (s *browserStream) Read(buffer []byte) (int, error) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	for s.messages.Len() == 0 {
		if s.closed {
			return 0, io.EOF
		}
		s.changed.Wait()
	}
	if s.messages.Front().Length() > len(buffer) {
		return 0, io.ErrShortBuffer
	}
	n := js.CopyBytesToGo(buffer, s.messages.PopFront())
	s.unread -= Cost(n)
	return n, nil
}

func (s *browserStream) Write(message []byte) (int, error) {
	return len(message), s.channel.Send(message)
}
