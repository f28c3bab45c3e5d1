package server

import (
	"slices"

	"github.com/roomlink/roomlink/server/internal/front"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

// outbox is the bounded queue of frames for one socket. When it overflows, the
// member that has most in it loses its newest signals. So a flood costs the
// flooder, and neither its target nor the target's other peers.
type outbox struct {
	frames []queued
	bytes  int
}

type queued struct {
	data []byte
	from reducer.ConnID // Zero for the server's own frames, which are never shed.
}

// push reports false if the server's own frames alone overflow the queue.
func (o *outbox) push(data []byte, from reducer.ConnID) bool {
	o.frames = append(o.frames, queued{data, from})
	o.bytes += len(data)
	if o.bytes > front.MaxBacklogBytes {
		o.shed()
	}
	return o.bytes <= front.MaxBacklogBytes
}

// pop returns the oldest frame, or nil.
func (o *outbox) pop() []byte {
	if len(o.frames) == 0 {
		o.frames = nil
		return nil
	}
	data := o.frames[0].data
	o.frames[0] = queued{}
	o.frames = o.frames[1:]
	o.bytes -= len(data)
	return data
}

func (o *outbox) shed() {
	load := map[reducer.ConnID]int{}
	for _, frame := range o.frames {
		if frame.from != 0 {
			load[frame.from] += len(frame.data)
		}
	}
	for o.bytes > front.MaxBacklogBytes {
		var heaviest reducer.ConnID
		for from, bytes := range load {
			if bytes > load[heaviest] {
				heaviest = from
			}
		}
		if heaviest == 0 {
			return
		}
		newest := len(o.frames) - 1
		for o.frames[newest].from != heaviest {
			newest--
		}
		size := len(o.frames[newest].data)
		o.frames = slices.Delete(o.frames, newest, newest+1)
		o.bytes -= size
		load[heaviest] -= size
	}
}
