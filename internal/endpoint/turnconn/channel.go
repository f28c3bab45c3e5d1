package turnconn

import (
	"context"
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"github.com/pion/stun/v4"
)

const (
	firstChannel  = 0x4000
	maxChannels   = 0x1000
	channelHeader = 4

	// rebindAfter is well within the five minutes for which a binding lets its peer in.
	rebindAfter = 2 * time.Minute
	boundFor    = 5 * time.Minute
	// bindTimeout is also the pause before a refused peer is asked for again.
	bindTimeout = 10 * time.Second
	// reuseAfter is a binding's ten minutes, and the five that its number must then rest.
	reuseAfter = 15*time.Minute + bindTimeout
)

// channel is the server's short name for a peer. Only sending renews it, so
// addresses that are no longer used expire by themselves.
type channel struct {
	number           uint16
	peer             netip.AddrPort
	askedAt, boundAt time.Time
}

type channelTable struct {
	byNumber []*channel // from firstChannel
	byPeer   map[netip.AddrPort]*channel
}

// channelTo returns nil if every number is taken.
func (t *channelTable) channelTo(peer netip.AddrPort, now time.Time) *channel {
	if known := t.byPeer[peer]; known != nil {
		return known
	}
	if t.byPeer == nil {
		t.byPeer = map[netip.AddrPort]*channel{}
	}
	i := slices.IndexFunc(t.byNumber, func(old *channel) bool { return now.Sub(old.askedAt) > reuseAfter })
	switch {
	case i >= 0:
		delete(t.byPeer, t.byNumber[i].peer)
	case len(t.byNumber) < maxChannels:
		i, t.byNumber = len(t.byNumber), append(t.byNumber, nil)
	default:
		return nil
	}
	added := &channel{number: uint16(firstChannel + i), peer: peer} //nolint:gosec // i is below maxChannels.
	t.byNumber[i], t.byPeer[peer] = added, added
	return added
}

func (t *channelTable) peerOf(number uint16) netip.AddrPort {
	if i := int(number) - firstChannel; i < len(t.byNumber) {
		return t.byNumber[i].peer
	}
	return netip.AddrPort{}
}

// Send relays a packet, or drops it. It never blocks. The first packet to a peer
// follows right behind the request to let that peer in, which saves a round trip.
func (c *Conn) Send(packet []byte, to netip.AddrPort) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	ch := c.admit(to, now)
	if ch == nil {
		return
	}
	if now.Sub(ch.boundAt) < boundFor {
		c.frame = appendChannelData(c.frame[:0], ch.number, packet)
		c.config.Transport.write(c.frame)
	} else if indication, err := stun.Build(stun.TransactionID, stun.NewType(stun.MethodSend, stun.ClassIndication),
		peerAddress(to), stun.RawAttribute{Type: stun.AttrData, Value: packet}); err == nil {
		c.config.Transport.write(indication.Raw)
	}
}

// Admit lets in packets from any port of peer's address, as Send does.
func (c *Conn) Admit(peer netip.AddrPort) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.admit(peer, time.Now())
}

// admit returns peer's channel, having asked for it if that is due.
func (c *Conn) admit(peer netip.AddrPort, now time.Time) *channel {
	ch := c.channels.channelTo(peer, now)
	if ch == nil || c.life.Err() != nil {
		return nil
	}
	if now.Sub(ch.boundAt) > rebindAfter && now.Sub(ch.askedAt) > bindTimeout {
		c.bind(ch, now)
	}
	return ch
}

func (c *Conn) bind(ch *channel, now time.Time) {
	ch.askedAt = now
	number := stun.RawAttribute{Type: stun.AttrChannelNumber, Value: binary.BigEndian.AppendUint32(nil, uint32(ch.number)<<16)}
	r, err := c.begin(stun.MethodChannelBind, number, peerAddress(ch.peer))
	if err != nil {
		return
	}
	c.workers.Go(func() {
		ctx, cancel := context.WithTimeout(c.life, bindTimeout)
		defer cancel()
		if _, err := c.finish(ctx, r); err == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			ch.boundAt = now
		}
	})
}

// appendChannelData pads the frame, which streams need and datagrams allow.
func appendChannelData(frame []byte, number uint16, packet []byte) []byte {
	frame = binary.BigEndian.AppendUint16(frame, number)
	frame = binary.BigEndian.AppendUint16(frame, uint16(len(packet))) //nolint:gosec // It is one datagram.
	return append(append(frame, packet...), "\x00\x00\x00"[:padding(len(packet))]...)
}

// padding is what brings size up to a multiple of four.
func padding(size int) int { return -size & 3 }

func parseChannelData(frame []byte) (number uint16, packet []byte, ok bool) {
	if len(frame) < channelHeader {
		return 0, nil, false
	}
	number, size := binary.BigEndian.Uint16(frame), int(binary.BigEndian.Uint16(frame[2:]))
	if number < firstChannel || size > len(frame)-channelHeader {
		return 0, nil, false
	}
	return number, frame[channelHeader:][:size], true
}
