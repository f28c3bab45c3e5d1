package endpoint

import "time"

const (
	// fullPacket is the size from which a packet may be part of a transfer.
	fullPacket = 1000
	// transferBacklog is how much must be unacknowledged to fill the least window.
	transferBacklog = 3000
	// A tail is repeated this often, at under a packet a round trip, which is less
	// than any window allows. SCTP's timeout does the rest.
	tailRepeats = 8
	// tailSlack keeps scheduling delays on a short path from looking like loss.
	tailSlack = 10 * time.Millisecond
)

// tails keeps a transfer going when the end of a window, or its acknowledgement,
// is lost. pion sends no tail loss probe (RFC 8985) while its window is full, so
// every channel would stand still for a second. The sender therefore repeats its
// last full packet. If that had arrived, DTLS discards it, and the receiver
// repeats its acknowledgement.
type tails struct {
	data    []byte
	at      time.Time
	repeats int // that are left

	ack     []byte // the first small packet to follow a full one from the peer
	ackOwed bool
}

// received notes a packet, and returns what to send again, if anything.
func (t *tails) received(packet []byte, repeat bool) []byte {
	if len(packet) < fullPacket {
		return nil
	}
	if repeat && !t.ackOwed {
		return t.ack
	}
	t.ackOwed = true
	return nil
}

// sent notes a packet, with the reliable bytes that are unacknowledged, and
// reports whether it is one to repeat.
func (t *tails) sent(packet []byte, backlog int, now time.Time) bool {
	if len(packet) < fullPacket && t.ackOwed {
		t.ack, t.ackOwed = append(t.ack[:0], packet...), false
	}
	if len(packet) < fullPacket || backlog < transferBacklog {
		return false
	}
	t.data, t.at, t.repeats = append(t.data[:0], packet...), now, tailRepeats
	return true
}

// due returns the packet to repeat now, if any, and when to ask again, which is
// zero for never.
func (t *tails) due(backlog func() int, now time.Time, rtt time.Duration) (packet []byte, next time.Time) {
	dueAt := func() time.Time { return t.at.Add(tailPatience(rtt) * time.Duration(1+tailRepeats-t.repeats)) }
	if t.repeats > 0 && !now.Before(dueAt()) {
		if t.repeats--; backlog() >= transferBacklog {
			packet = t.data
		}
	}
	if t.repeats == 0 {
		t.data = nil
		return packet, time.Time{}
	}
	return packet, dueAt()
}

func tailPatience(rtt time.Duration) time.Duration { return rtt + rtt/4 + tailSlack }
