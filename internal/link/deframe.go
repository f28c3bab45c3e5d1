package link

import (
	"encoding/binary"
	"fmt"
	"slices"
)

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
