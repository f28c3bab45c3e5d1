package endpoint

import (
	"time"

	"github.com/pion/stun/v4"
)

// doubledPackets is how many of a link's first packets are sent twice. They are
// the DTLS handshake and first messages, whose loss costs a whole timeout because
// no round trip has been measured yet.
const doubledPackets = 8

// write sends a packet of pion's.
func (f *Flow) write(to route, packet []byte) {
	backlog := 0
	if len(packet) >= fullPacket {
		backlog = f.backlog()
	}
	f.mu.Lock()
	p, now, twice := f.pathFor(to), time.Now(), false
	if p == nil {
		f.mu.Unlock()
		return
	}
	s := &f.selector
	if !stun.IsMessage(packet) {
		s.use(p, now) // Where pion sends data is its choice, whoever made it.
		s.sent(now)
		if f.tails.sent(packet, backlog, now) {
			f.tickBy(now.Add(tailPatience(s.rtt)))
		}
		if twice = s.steering && f.doubled < doubledPackets; twice {
			f.doubled++
		}
	} else if packet[0] == 0 && packet[1] == 1 { // A binding request.
		s.asking(p, [stun.TransactionIDSize]byte(packet[8:20]), now)
	}
	if s.waitingSince.Equal(now) {
		f.tickBy(s.quietUntil(quietBeforeProbe))
	}
	f.mu.Unlock()
	if socket := to.slot.socket.Load(); socket != nil {
		f.train.send(socket, packet, to.remote, backlog, now)
	} else {
		f.endpoint.send(to, packet)
	}
	if twice {
		f.endpoint.send(to, packet)
	}
}

// receiveCheck handles a binding request that names this flow's ufrag.
func (f *Flow) receiveCheck(from route, check *stun.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.deaf || !f.local.signed(check) {
		return
	}
	if s := &f.selector; f.settledOn(f.byRoute[from]) {
		// pion has nothing to learn from this one, and would spend far more on it.
		f.endpoint.send(from, newSuccess(check, from.remote, f.local).Raw)
		s.takeTurn(time.Now())
		f.advance()
		return
	}
	// A check can outrun the answer, which goes through a server. RFC 8445 lets
	// it be answered at once; pion would wait for the description.
	if f.remote == (Credentials{}) && f.pathFor(from) != nil {
		f.endpoint.send(from, newSuccess(check, from.remote, f.local).Raw)
	}
	f.queues[from.slot.index].push(check.Raw, from.remote)
}

// receive handles any other packet. Message is set if it is STUN.
func (f *Flow) receive(p *path, packet []byte, message *stun.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, now := &f.selector, time.Now()
	switch {
	case f.deaf:
		return
	case message == nil:
		// Until a restart is answered pion discards these, so they are no sign of life.
		if f.remote != (Credentials{}) && s.carried(p, now) {
			f.tickBy(now)
		}
		if ack := f.tails.received(packet, f.loss.observe(packet)); ack != nil && s.current != nil {
			f.endpoint.send(s.current.route, ack)
		}
	case !f.remote.signed(message):
		return
	case message.Type == stun.BindingSuccess && f.settledOn(p):
		s.answered(p, message.TransactionID, now)
		f.advance()
		return
	case message.Type == stun.BindingSuccess && s.answered(p, message.TransactionID, now):
		// pion lets an application choose a path only while it handles a check
		// that arrived there, so it is given one.
		f.movingTo = p
		f.queues[p.slot.index].push(newCheck(f.remote, f.local, !f.selector.leading).Raw, p.remote)
	}
	if s.interrupted && s.waitingSince.IsZero() {
		f.tickBy(now)
	}
	f.queues[p.slot.index].push(packet, p.remote)
}
