package endpoint

import "time"

const (
	// fullPacket is the size from which a packet is taken for part of a transfer.
	fullPacket = 1000
	// A tail is repeated this often, at doubling gaps. SCTP's timeout does the rest.
	tailRepeats = 2
	// tailSlack keeps scheduling delays on a short path from looking like loss.
	tailSlack = 10 * time.Millisecond
)

// tails keeps a transfer going when the end of a window, or its acknowledgement,
// is lost. pion sends no tail loss probe (RFC 8985) while its window is full, so
// every channel would stand still for a second. DTLS discards a repeat of a
// packet that had arrived.
type tails struct {
	data, ack tail
	ackOwed   bool // a full packet has come, and nothing has been sent since
}

type tail struct {
	packet  []byte
	at      time.Time
	repeats int // that are left
}

func (t *tails) received(packet []byte) { t.ackOwed = t.ackOwed || len(packet) >= fullPacket }

// sent notes a packet, and reports whether it is one to repeat.
func (t *tails) sent(packet []byte, now time.Time) bool {
	kept := &t.ack
	if len(packet) >= fullPacket {
		kept = &t.data
	} else if !t.ackOwed {
		return false
	}
	t.ackOwed = false
	kept.packet, kept.at, kept.repeats = append(kept.packet[:0], packet...), now, tailRepeats
	return true
}

// due returns the packets to repeat now, and when to ask again, which is zero for never.
func (t *tails) due(now time.Time, rtt time.Duration) (packets [][]byte, next time.Time) {
	for _, kept := range []*tail{&t.data, &t.ack} {
		if kept.repeats > 0 && !now.Before(kept.dueAt(rtt)) {
			packets = append(packets, kept.packet)
			kept.repeats--
		}
		if at := kept.dueAt(rtt); kept.repeats == 0 {
			kept.packet = nil
		} else if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	return packets, next
}

func (t *tail) dueAt(rtt time.Duration) time.Time {
	return t.at.Add(tailPatience(rtt) << (tailRepeats - t.repeats))
}

func tailPatience(rtt time.Duration) time.Duration { return rtt + rtt/4 + tailSlack }
