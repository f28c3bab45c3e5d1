package link

import (
	"errors"
	"io"
	"slices"
	"sync"
)

// Small messages are cut from slabs, which double in size while a lane is in use.
const (
	minSlab = 256
	maxSlab = 16 << 10
)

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
