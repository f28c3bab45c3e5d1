package bots

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/roomlink/roomlink/client"
)

// message is text, for the sake of people in the room.
func message(from, to client.PeerID, number int, sentAt time.Duration) []byte {
	return fmt.Appendf(nil, "bot %s to %s number %d at %d", from.Short(), to.Short(), number, int64(sentAt))
}

// parseMessage accepts only what message writes for this pair.
func parseMessage(from, to client.PeerID, data []byte) (number int, sentAt time.Duration, ok bool) {
	words := bytes.Fields(data)
	if len(words) != 8 {
		return 0, 0, false
	}
	number, _ = strconv.Atoi(string(words[5]))
	nanoseconds, _ := strconv.ParseInt(string(words[7]), 10, 64)
	return number, time.Duration(nanoseconds), bytes.Equal(data, message(from, to, number, time.Duration(nanoseconds)))
}
