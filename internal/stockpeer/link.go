package stockpeer

import (
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

var (
	errReplaced = errors.New("the peer joined again")
	errEnded    = errors.New("the connection failed or was closed")
)

// link is the connection to one peer.
type link struct {
	owner  *Peer
	peer   identity.PeerID
	conn   *webrtc.PeerConnection
	opened chan struct{}
	ended  chan struct{}
	early  []wire.ICECandidate // used by serve only

	// These are guarded by owner.mu.
	channels map[string]*webrtc.DataChannel
	holding  bool
	held     []*webrtc.ICECandidate
}

// addLink starts a connection to peer, and ends any earlier one.
func (p *Peer) addLink(peer identity.PeerID) (*link, error) {
	conn, err := p.api.NewPeerConnection(p.rtcConfig)
	if err != nil {
		return nil, err
	}
	l := &link{
		owner: p, peer: peer, conn: conn,
		opened: make(chan struct{}), ended: make(chan struct{}),
		channels: make(map[string]*webrtc.DataChannel),
	}
	conn.OnICECandidate(l.trickle)
	conn.OnDataChannel(l.adopt)
	conn.OnConnectionStateChange(func(state webrtc.PeerConnectionState) {
		if state == webrtc.PeerConnectionStateFailed || state == webrtc.PeerConnectionStateClosed {
			l.end(errEnded)
		}
	})

	p.mu.Lock()
	defer p.mu.Unlock()
	if earlier := p.links[peer]; earlier != nil {
		earlier.endLocked(errReplaced)
	}
	p.links[peer] = l
	if p.closed {
		l.endLocked(net.ErrClosed)
		return nil, net.ErrClosed
	}
	return l, nil
}

func (l *link) adopt(channel *webrtc.DataChannel) {
	label, deliver := channel.Label(), l.owner.config.OnMessage
	if deliver == nil {
		deliver = l.owner.inbox.put
	}
	channel.OnOpen(func() { l.noteOpen(channel) })
	channel.OnMessage(func(message webrtc.DataChannelMessage) {
		if l.owner.config.Echo {
			_ = channel.Send(message.Data) // It fails only on a closed channel, which ends the link.
			return
		}
		if !l.isOpen() { // One channel may deliver before the other is open.
			select {
			case <-l.opened:
			case <-l.ended:
			}
		}
		if l.isOpen() {
			deliver(Event{Kind: Message, Peer: l.peer, Label: label, Data: message.Data})
		}
	})
	if label == Reliable {
		channel.OnClose(func() { l.end(errEnded) })
	}
}

func (l *link) noteOpen(channel *webrtc.DataChannel) {
	p := l.owner
	p.mu.Lock()
	defer p.mu.Unlock()
	l.channels[channel.Label()] = channel
	if p.links[l.peer] == l && !l.isOpen() && l.channels[Reliable] != nil && l.channels[Unreliable] != nil {
		p.inbox.put(Event{Kind: Joined, Peer: l.peer})
		close(l.opened)
		l.settleJoin(nil)
	}
}

func (l *link) settleJoin(outcome error) {
	if l.peer == l.owner.host {
		l.owner.settleJoin(outcome)
	}
}

func (l *link) isOpen() bool {
	select {
	case <-l.opened:
		return true
	default:
		return false
	}
}

func (l *link) end(cause error) {
	l.owner.mu.Lock()
	defer l.owner.mu.Unlock()
	l.endLocked(cause)
}

func (l *link) endLocked(cause error) {
	p := l.owner
	if p.links[l.peer] != l {
		return
	}
	delete(p.links, l.peer)
	close(l.ended)
	l.settleJoin(cause)
	// Closing waits for pion's callbacks, which is where most links end. It
	// also puts Left behind the last message.
	p.running.Go(func() {
		closeConn(l.conn)
		if l.isOpen() {
			p.inbox.put(Event{Kind: Left, Peer: l.peer})
		}
	})
}

var closes atomic.Int64

// closeConn closes conn at an instant of its own. Closing a connection whose
// SCTP association has just ended makes pion wait on a timer while it holds a
// mutex that its accept loop still wants, which stops a synctest bubble's clock
// for good. In a bubble, even the shortest sleep lets that loop finish first.
func closeConn(conn *webrtc.PeerConnection) {
	time.Sleep(time.Duration(1 + closes.Add(1)%1000))
	_ = conn.GracefulClose() // Its errors say only that the other end has gone.
}
