package link

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/pion/webrtc/v4"
)

const (
	// MaxChannels bounds a channel table.
	MaxChannels = 16
	// controlID is the first pre-negotiated stream. It lies above the ids that a
	// plain peer, or a game's extra channels, are given.
	controlID = 200
)

// Channel is one entry of a room's channel table.
type Channel struct {
	Label string
	// Unreliable channels may lose messages. The other fields apply only to them.
	Unreliable  bool
	Ordered     bool
	Retransmits uint16
	Lifetime    time.Duration
}

// Digest identifies a channel table, which must be the same on both sides.
func Digest(channels []Channel) []byte {
	hash := sha256.New()
	for _, c := range channels {
		_, _ = fmt.Fprintf(hash, "%q %t %t %d %d\n", c.Label, c.Unreliable, c.Ordered, c.Retransmits, c.Lifetime.Milliseconds())
	}
	return hash.Sum(nil)[:8]
}

// CheckSize fails for a message that is too large for c, or over the peer's own limit.
func (c *Channel) CheckSize(size, peerLimit int) error {
	limit := min(MaxReliable, peerLimit)
	if c.Unreliable {
		limit = min(MaxUnreliable, peerLimit)
	}
	if size > limit {
		return fmt.Errorf("%w: %d bytes, where channel %q takes %d", ErrTooLarge, size, c.Label, limit)
	}
	return nil
}

func (c Channel) init() *webrtc.DataChannelInit {
	init := &webrtc.DataChannelInit{Ordered: new(c.Ordered || !c.Unreliable)}
	if c.Unreliable && c.Lifetime > 0 {
		init.MaxPacketLifeTime = new(uint16(c.Lifetime.Milliseconds()))
	} else if c.Unreliable {
		init.MaxRetransmits = &c.Retransmits
	}
	return init
}

// createLanes sets up the channels that the peer's first description calls for.
func (l *Link) createLanes(remote Description) error {
	plain := remote.Hello == nil
	l.mu.Lock()
	if l.plain, l.peerLimit = plain, MaxReliable; plain {
		l.peerLimit = min(remote.maxMessage, maxSCTPMessage)
	}
	l.mu.Unlock()
	if plain && !l.offerer {
		l.pc.OnDataChannel(l.acceptLane)
		return nil
	}
	for i, lane := range l.lanes {
		if !lane.claimed.Load() {
			if err := l.createLane(i, !plain); err != nil {
				return err
			}
		}
	}
	return nil
}

// createLane creates the data channel of lane i: pre-negotiated, which saves a
// round trip, or in band for a plain peer.
func (l *Link) createLane(i int, negotiated bool) error {
	init := l.lanes[i].channel.init()
	if negotiated {
		init.Negotiated, init.ID = new(true), new(uint16(controlID+i))
	}
	channel, err := l.pc.CreateDataChannel(l.lanes[i].channel.Label, init)
	if err == nil {
		l.watchLane(l.lanes[i], channel)
	}
	return err
}

// acceptLane takes a channel that a plain peer has opened, if the table has its label.
func (l *Link) acceptLane(channel *webrtc.DataChannel) {
	for _, lane := range l.lanes[1:] {
		if lane.channel.Label == channel.Label() && !lane.claimed.Swap(true) {
			l.watchLane(lane, channel)
			return
		}
	}
	_ = channel.Close()
}

func (l *Link) watchLane(lane *lane, channel *webrtc.DataChannel) {
	lane.claimed.Store(true)
	channel.SetBufferedAmountLowThreshold(maxInFlight / 2)
	l.paths.watchChannel(channel, l.wakeWriter, func(stream stream, err error) {
		if err != nil {
			l.end(Failed, err)
			return
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.cause != "" || lane.stream != nil {
			return
		}
		lane.stream = stream
		lane.data.Store(channel)
		l.readers.Go(func() { l.readLane(lane) })
		l.wakeWriter()
		l.config.Notify()
	})
}
