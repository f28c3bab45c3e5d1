package turnconn

import (
	"bytes"
	"io"
	"net"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/pion/stun/v4"
)

// recording is a connection that plays back what a server sent.
type recording struct {
	net.Conn
	sent io.Reader
}

func (r recording) Read(buffer []byte) (int, error) { return r.sent.Read(buffer) }

// framesIn returns the frames that a stream transport finds in sent.
func framesIn(sent io.Reader) (frames [][]byte) {
	near, far := net.Pipe()
	_ = far.Close()
	transport := Stream(recording{near, sent})
	defer transport.close()
	for buffer := make([]byte, maxFrame); ; {
		n, err := transport.read(buffer)
		if err != nil {
			return frames
		}
		frames = append(frames, bytes.Clone(buffer[:n]))
	}
}

// Whatever one peer sends through the relay, the frames around it must arrive,
// since they belong to the room's other links.
func FuzzRelayedPacketOnAStream(f *testing.F) {
	f.Add([]byte("hello"))
	f.Add([]byte{})
	f.Add([]byte("\x21\x12\xa4\x42 starts with STUN's magic cookie"))
	f.Add(make([]byte, maxFrame))
	f.Fuzz(func(t *testing.T, packet []byte) {
		relayed := appendChannelData(nil, firstChannel, packet[:min(len(packet), 0xffff)])
		want := [][]byte{stun.MustBuild(stun.BindingSuccess, stun.Fingerprint).Raw, relayed, appendChannelData(nil, firstChannel+1, []byte("x"))}
		sent := slices.Concat(want...)
		if len(relayed) > maxFrame {
			want = slices.Delete(want, 1, 2)
		}
		if got := framesIn(iotest.HalfReader(bytes.NewReader(sent))); !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("got %d frames, want %d: %.40q", len(got), len(want), got)
		}
	})
}

func FuzzStreamFraming(f *testing.F) {
	f.Add(appendChannelData(stun.MustBuild(stun.BindingSuccess).Raw, firstChannel, []byte("hello")))
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n\r\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		frames := framesIn(bytes.NewReader(sent))
		if trickled := framesIn(iotest.OneByteReader(bytes.NewReader(sent))); !slices.EqualFunc(frames, trickled, bytes.Equal) {
			t.Errorf("read at once gives %q, and byte by byte %q", frames, trickled)
		}
		for _, frame := range frames {
			_, _, isData := parseChannelData(frame)
			var found bool
			if _, sent, found = bytes.Cut(sent, frame); !found || !isData && !stun.IsMessage(frame) {
				t.Fatalf("%q is no frame, or was not sent next", frame)
			}
		}
	})
}
