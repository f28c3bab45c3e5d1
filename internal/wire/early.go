package wire

import (
	"encoding/base64"
	"strings"
)

// EarlyHeader is the header of an upgrade request that holds a copy of the
// client's first frames: a Register, then any Signals. A roomlink server acts
// on them a round trip sooner. Other servers ignore it, so the client still
// sends every frame on the socket.
const EarlyHeader = "Roomlink-Early"

const (
	maxEarlyBytes  = 4096
	maxEarlyFrames = 8 // More real frames than fit in maxEarlyBytes.
	earlySeparator = "."
)

// EncodeEarly returns the value of EarlyHeader: each frame in unpadded
// base64url, joined by dots. It reports false if there is nothing to send, or
// more than 4 KiB or eight frames.
func EncodeEarly(frames [][]byte) (value string, ok bool) {
	if len(frames) == 0 || len(frames) > maxEarlyFrames {
		return "", false
	}
	parts := make([]string, len(frames))
	for i, frame := range frames {
		if len(frame) == 0 {
			return "", false
		}
		parts[i] = base64.RawURLEncoding.EncodeToString(frame)
	}
	if value = strings.Join(parts, earlySeparator); len(value) > maxEarlyBytes {
		return "", false
	}
	return value, true
}

// DecodeEarly reverses EncodeEarly. It does not look inside the frames.
func DecodeEarly(value string) ([][]byte, error) {
	if len(value) > maxEarlyBytes || strings.Count(value, earlySeparator) >= maxEarlyFrames {
		return nil, malformed("the early header is too large")
	}
	var frames [][]byte
	for part := range strings.SplitSeq(value, earlySeparator) {
		frame, err := base64.RawURLEncoding.DecodeString(part)
		if err != nil || len(frame) == 0 {
			return nil, malformed("the early header is not base64url")
		}
		frames = append(frames, frame)
	}
	return frames, nil
}
