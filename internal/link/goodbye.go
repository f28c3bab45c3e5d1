package link

import "slices"

// Leave stops taking messages and delivers those that are queued. The link
// then ends as Flushed, or as Left if the peer leaves too.
func (l *Link) Leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leaving = true
	for _, lane := range l.lanes {
		if l.plain && lane.stream != nil {
			// A plain peer says nothing back, so SCTP's acknowledgement has to do.
			lane.data.Load().SetBufferedAmountLowThreshold(0)
		}
	}
	l.wakeWriter()
}

// finishLeaving says goodbye once every reliable lane is empty, and reports whether it has.
func (l *Link) finishLeaving() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.leaving || slices.ContainsFunc(l.lanes, l.delaysGoodbye) {
		return false
	}
	if data := l.lanes[1].data.Load(); l.plain && InBrowser && data != nil {
		// A browser's buffered amount leaves out what is in flight. It closes a channel
		// only once that has arrived, and the reader then ends the link.
		_ = data.Close()
		return true
	}
	if l.plain {
		l.endLocked(Flushed, nil)
		return true
	}
	var written []uint64
	for _, lane := range l.lanes[1:] {
		written = append(written, lane.written)
	}
	l.sendControl(controlFrame{Goodbye: written})
	return true
}

// delaysGoodbye reports whether lane has reliable data left. Toward a plain peer,
// which answers no goodbye, that includes what pion still holds.
func (l *Link) delaysGoodbye(lane *lane) bool {
	if lane.channel.Unreliable {
		return false
	}
	return lane.blocks.Len() > 0 || l.plain && lane.stream != nil && lane.data.Load().BufferedAmount() > 0
}

// checkFarewell ends the link once everything before the peer's goodbye has arrived.
func (l *Link) checkFarewell() {
	if l.farewell == nil {
		return
	}
	for i, lane := range l.lanes[1:] {
		if !lane.channel.Unreliable && lane.read < l.farewell[i] {
			return
		}
	}
	l.sendControl(controlFrame{Done: true})
	l.endLocked(Left, nil)
}
