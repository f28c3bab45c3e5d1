package link

import (
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"
)

// maxUnreadControl bounds the room's frames that wait for the link's owner.
const maxUnreadControl = 16

// controlFrame is one message on the control channel. A frame with no known
// field is ignored, which leaves room for later ones.
type controlFrame struct {
	Credit *credit `cbor:"1,keyasint,omitempty"`
	// Goodbye holds the bytes sent on each channel, so that the peer can tell
	// when it has them all.
	Goodbye []uint64 `cbor:"2,keyasint,omitempty"`
	// Done answers a goodbye.
	Done bool `cbor:"3,keyasint,omitempty"`
	// Room belongs to the link's owner.
	Room []byte `cbor:"4,keyasint,omitempty"`
}

// credit says that the game has read messages of this total cost.
type credit struct {
	_       struct{} `cbor:",toarray"`
	Channel int
	Cost    int
}

// SendControl queues a frame for the owner of the other end, in order. It does
// nothing on a plain link.
func (l *Link) SendControl(frame []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.plain && !l.leaving {
		l.sendControl(controlFrame{Room: frame})
	}
}

// Congested reports whether control frames are piling up, so that the owner
// should hold back those that can wait or be lost.
func (l *Link) Congested() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lanes[0].queued > maxControl
}

// Control returns the next frame from the owner of the other end, or nil.
func (l *Link) Control() []byte {
	select {
	case frame := <-l.control:
		return frame
	default:
		return nil
	}
}

func (l *Link) sendControl(frame controlFrame) {
	encoded, err := cbor.Marshal(frame)
	switch {
	case l.cause != "":
	case err != nil || l.lanes[0].outstanding >= Window:
		l.endLocked(Failed, errors.Join(errors.New("peer does not read its control channel"), err))
	default:
		l.lanes[0].push(encoded, false)
		l.wakeWriter()
	}
}

func (l *Link) receiveControl(messages [][]byte) error {
	for _, message := range messages {
		var frame controlFrame
		if err := cbor.Unmarshal(message, &frame); err != nil {
			return fmt.Errorf("malformed control frame: %w", err)
		}
		if err := l.apply(frame); err != nil {
			return err
		}
		if len(frame.Room) > 0 {
			l.handOver(frame.Room)
		}
	}
	return nil
}

// handOver waits for the owner to make room, unless the link is over.
func (l *Link) handOver(frame []byte) {
	select {
	case l.control <- frame:
	default:
		select {
		case l.control <- frame:
		case <-l.hangup:
		}
	}
	l.config.Notify()
}

func (l *Link) apply(frame controlFrame) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	table := l.lanes[1:]
	switch credit := frame.Credit; {
	case credit != nil:
		if credit.Channel < 0 || credit.Channel >= len(table) || table[credit.Channel].channel.Unreliable ||
			credit.Cost < 0 || credit.Cost > table[credit.Channel].outstanding-table[credit.Channel].queued {
			return errors.New("peer credited what was never sent")
		}
		l.regain(table[credit.Channel], credit.Cost)
	case frame.Goodbye != nil:
		if len(frame.Goodbye) != len(table) {
			return errors.New("goodbye does not match the channel table")
		}
		l.farewell = frame.Goodbye
		l.checkFarewell()
	case frame.Done && l.leaving:
		l.endLocked(Flushed, nil)
	}
	return nil
}
