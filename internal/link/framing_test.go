package link

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/roomlink/roomlink/internal/wire"
)

func TestMessagesSurviveFraming(t *testing.T) {
	sizes := []int{0, 1, 127, 128, datagramBlock, streamBlock - 3, streamBlock, MaxUnreliable}
	for seed := range uint64(40) {
		chance := rand.New(rand.NewPCG(seed, 0))
		lane, frames := &lane{channel: Channel{Unreliable: seed%2 == 0}}, deframer{limit: MaxReliable}
		var sent, got [][]byte
		for n := range 50 {
			sent = append(sent, bytes.Repeat([]byte{byte(n)}, max(0, sizes[chance.IntN(len(sizes))]-chance.IntN(4))))
			lane.push(sent[n], false)
			for lane.blocks.Len() > 0 && (n == 49 || chance.IntN(3) == 0) {
				var err error
				if got, err = frames.split(got, lane.pop().data); err != nil || lane.channel.Unreliable && frames.missing > 0 {
					t.Fatalf("seed %d: %v, with %d bytes missing", seed, err, frames.missing)
				}
			}
		}
		if !slices.EqualFunc(got, sent, bytes.Equal) || lane.queued != 0 {
			t.Fatalf("seed %d: the messages differ", seed)
		}
	}
}

func FuzzDeframer(f *testing.F) {
	f.Add([]byte("\x02hi\x00\x05he"), []byte("llo"))
	f.Add([]byte("\x80\x80\x80\x08x"), []byte{})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		frames, total := deframer{limit: MaxReliable}, 0
		for _, chunk := range [][]byte{first, second} {
			messages, err := frames.split(nil, chunk)
			if err != nil {
				return
			}
			for _, message := range messages {
				total += len(message)
			}
		}
		if input := len(first) + len(second); total > input || cap(frames.partial) > 16*input+64 {
			t.Fatalf("%d bytes became %d, and %d are held", input, total, cap(frames.partial))
		}
	})
}

// unconnected returns a link that has only its queues.
func unconnected() *Link {
	l := &Link{config: Config{Notify: func() {}}, control: make(chan []byte, 1), hangup: make(chan struct{}), cause: Failed, peerLimit: MaxReliable}
	close(l.hangup)
	l.writer.stop()
	for i, channel := range []Channel{{}, {}, {Unreliable: true}} {
		l.lanes = append(l.lanes, &lane{index: i, channel: channel})
	}
	l.sink = func(int, [][]byte) {}
	return l
}

func TestAPeerThatIgnoresItsWindowIsCaught(t *testing.T) {
	l, message := unconnected(), [][]byte{make([]byte, Window/4)}
	for n := range 5 {
		if err := l.deliver(l.lanes[1], message, 0, false); (err != nil) != (n == 4) {
			t.Fatalf("message %d: got %v", n, err)
		}
	}
}

func FuzzControl(f *testing.F) {
	for _, seed := range []string{"\xa1\x01\x82\x00\x18\x40", "\xa1\x01\x82\x00\x19\xff\xff", "\xa1\x02\x82\x00\x00", "\xa1\x03\xf5", "\xa1\x04\x41x"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		l := unconnected()
		l.lanes[1].outstanding = 100
		_ = l.receiveControl([][]byte{frame})
		for _, lane := range l.lanes {
			if lane.outstanding < 0 || lane.outstanding > 100 {
				t.Fatalf("lane %d has %d outstanding", lane.index, lane.outstanding)
			}
		}
	})
}

func FuzzParseDescription(f *testing.F) {
	const sdp = "v=0\r\no=- 42 1 IN IP4 0.0.0.0\r\nm=application 9 UDP/DTLS/SCTP webrtc-datachannel\r\na=mid:0\r\na=ice-ufrag:u\r\na=ice-pwd:p\r\n"
	f.Add(sdp + "a=candidate:1 1 udp 1 192.0.2.1 9 typ host\r\na=roomlink:oQQH\r\nm=audio 9\r\n")
	f.Add(strings.ReplaceAll(sdp, "\r", "") + "a=max-message-size:0")
	f.Fuzz(func(t *testing.T, text string) {
		first, err := ParseDescription(wire.Message{Type: wire.Offer, SDP: text})
		if err != nil {
			return
		}
		second, err := ParseDescription(first.message())
		if err != nil || second.sdp != first.sdp || second.Link != first.Link || !slices.Equal(second.candidates, first.candidates) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
