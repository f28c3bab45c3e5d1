package simnet

const (
	// maxSegmentBytes is the unit in which streams share a limited link.
	maxSegmentBytes = 4 * tcpPacketBytes
	tcpPacketBytes  = 1460
	tcpHeaderBytes  = 40
)

type segmentKind uint8

const (
	syn segmentKind = iota
	synAck
	ack
	data
	fin
	rst
)

type segment struct {
	kind    segmentKind
	payload []byte
	due     instant
	carried bool // the lane has booked its link, and due is when that is done
}

func (s *segment) size() int {
	packets := max(1, (len(s.payload)+tcpPacketBytes-1)/tcpPacketBytes)
	return len(s.payload) + packets*tcpHeaderBytes
}

// lane takes a stream's segments across one link, in order. A segment goes
// through its sender's outbound lane, then its receiver's inbound one. Only the
// head books the link, so a full window does not crowd out datagrams. The
// stream's window bounds the queue.
type lane struct {
	event
	owner   *stream
	inbound bool
	queue   fifo[segment]
	busy    bool // running, on the agenda or stalled
	freeAt  instant
}

func (l *lane) push(s segment, now instant) {
	l.queue.push(s)
	if !l.busy {
		l.busy = true
		l.advance(now)
	}
}

func (l *lane) advance(now instant) {
	host, other := l.owner.host, l.owner.peer.host
	n := host.net
	for l.queue.len() > 0 {
		head := &l.queue.all()[0]
		switch {
		case l.owner.silenced():
			l.queue.pop()
		case head.due > now:
			n.schedule(&l.event, head.due)
			return
		case !n.connected(host, other):
			n.stalled = append(n.stalled, l)
			return
		case !head.carried && host != other:
			link := &host.up
			if l.inbound {
				link = &host.down
			}
			l.freeAt = link.carry(max(head.due, l.freeAt), head.size(), n.config.Bandwidth)
			head.due, head.carried = l.freeAt, true
		case l.inbound:
			l.owner.receive(l.queue.pop())
		default:
			s := l.queue.pop()
			if host != other {
				s.due, s.carried = l.owner.flow.arrival(s.due, &n.config), false
			}
			l.owner.peer.in.push(s, now)
		}
	}
	l.busy = false
}

// resumeLanes sends again what was held up on paths that are now open.
func (n *Network) resumeLanes() {
	stalled, now := n.stalled, n.now()
	n.stalled = nil
	for _, l := range stalled {
		if !n.connected(l.owner.host, l.owner.peer.host) {
			n.stalled = append(n.stalled, l)
			continue
		}
		head := &l.queue.all()[0]
		head.due, head.carried = now, false
		if l.inbound {
			head.due += n.config.RTT / 2
		}
		n.schedule(&l.event, head.due)
	}
}
