package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testScope wire.Scope = "room:123e4567-e89b-42d3-a456-426614174000"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pipeListener is a net.Listener in memory. Its connections have no buffer, so
// a client that stops reading blocks the server's very next write.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { close(l.closed); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	l.conns <- far
	return near, nil
}

// harness is a Server behind net/http, inside a synctest bubble.
type harness struct {
	t      *testing.T
	server *Server
	http   *http.Client
}

func newHarness(t *testing.T, config Config) *harness {
	listener := &pipeListener{make(chan net.Conn), make(chan struct{})}
	h := &harness{t, must(New(config)), &http.Client{Transport: &http.Transport{DialContext: listener.dial, DisableKeepAlives: true}}}
	web := &http.Server{Handler: h.server, ReadHeaderTimeout: time.Minute}
	var serving sync.WaitGroup
	serving.Go(func() { _ = web.Serve(listener) })
	t.Cleanup(func() {
		if err := errors.Join(web.Close(), h.server.Close()); err != nil {
			t.Error(err)
		}
		serving.Wait()
		time.Sleep(time.Second) // net/http lingers on a request that it did not read to the end.
	})
	return h
}

func inBubble(t *testing.T, config Config, test func(*testing.T, *harness)) {
	synctest.Test(t, func(t *testing.T) { test(t, newHarness(t, config)) })
}

// client is one end of a WebSocket, which records what it reads.
type client struct {
	t   *testing.T
	key *identity.Key
	ws  *websocket.Conn

	mu     sync.Mutex
	frames [][]byte
	ended  error
}

// dial returns a client that does not read yet, or nil if the upgrade is refused.
func (h *harness) dial(path string, options websocket.DialOptions) (*client, int, http.Header) {
	h.t.Helper()
	options.HTTPClient = h.http
	ws, response, err := websocket.Dial(h.t.Context(), "ws://signal.test"+path, &options) //nolint:bodyclose // The library owns the body.
	if response == nil {
		h.t.Fatal(err)
	}
	if err != nil {
		return nil, response.StatusCode, response.Header
	}
	ws.SetReadLimit(wire.MaxFrameBytes)
	h.t.Cleanup(func() { _ = ws.CloseNow() })
	return &client{t: h.t, key: identity.Generate(), ws: ws}, response.StatusCode, response.Header
}

// registered returns a member of testScope that has read its roster and no more.
func (h *harness) registered() *client {
	h.t.Helper()
	c, status, _ := h.dial("/ws?room="+string(testScope), websocket.DialOptions{})
	if c == nil {
		h.t.Fatalf("status %d", status)
	}
	c.send(registerFrame(c.key, testScope))
	if _, _, err := c.ws.Read(h.t.Context()); err != nil {
		h.t.Fatal(err)
	}
	return c
}

// listen reads until the socket ends, taking a second for each bytesPerSecond
// unless that is zero.
func (c *client) listen(bytesPerSecond int) *client {
	go func() {
		for {
			data, err := c.read(bytesPerSecond)
			c.mu.Lock()
			if c.ended = err; err == nil {
				c.frames = append(c.frames, data)
			}
			c.mu.Unlock()
			if err != nil {
				return
			}
		}
	}()
	return c
}

func (c *client) read(bytesPerSecond int) ([]byte, error) {
	_, message, err := c.ws.Reader(context.Background())
	if err != nil {
		return nil, err
	}
	if bytesPerSecond > 0 {
		message = throttled{message, bytesPerSecond}
	}
	return io.ReadAll(message)
}

type throttled struct {
	io.Reader
	bytesPerSecond int
}

func (r throttled) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p[:min(len(p), 1024)])
	time.Sleep(time.Duration(n) * time.Second / time.Duration(r.bytesPerSecond))
	return n, err
}

func (c *client) send(data []byte) {
	c.t.Helper()
	if err := c.ws.Write(c.t.Context(), websocket.MessageText, data); err != nil {
		c.t.Fatal(err)
	}
}

// take lets the bubble settle, and returns the frames since the last call and
// the error that ended the socket.
func (c *client) take() ([][]byte, error) {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	frames := c.frames
	c.frames = nil
	return frames, c.ended
}

// expect checks that exactly these frames came, and that the socket is open.
func (c *client) expect(want ...[]byte) {
	c.t.Helper()
	if got, err := c.take(); err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
		c.t.Errorf("ended: %v\n got %.300s\nwant %.300s", err, got, want)
	}
}

func encode(frame wire.Frame) []byte { return must(wire.EncodeFrame(frame)) }

func registerFrame(key *identity.Key, scope wire.Scope) []byte {
	proof := wire.SignProof(key, string(scope), time.Now(), wire.NewNonce())
	return encode(wire.Register{Sender: key.ID(), PeerID: key.ID(), Proof: &proof})
}

func offerFrame(from, to *identity.Key, scope wire.Scope, sdp string) []byte {
	return encode(must(wire.SignSignal(from, scope, to.ID(), wire.Message{Type: wire.Offer, SDP: sdp}, time.Now(), wire.NewNonce())))
}

// memberFrom registers a listening client, and discards what it has heard.
func (h *harness) memberFrom(address string, scope Scope) *client {
	h.t.Helper()
	c, status, _ := h.dial("/ws?room="+string(scope), forwardedFor(address))
	if c == nil {
		h.t.Fatalf("status %d", status)
	}
	c.listen(0).send(registerFrame(c.key, scope))
	_, _ = c.take()
	return c
}

func (c *client) expectOnlyClose(status websocket.StatusCode, reason wire.Code) {
	c.t.Helper()
	frames, err := c.take()
	if closed, _ := errors.AsType[websocket.CloseError](err); len(frames) > 0 || closed.Code != status || closed.Reason != string(reason) {
		c.t.Errorf("got %s, then %v", frames, err)
	}
}

func (h *harness) expectStatus(address string, scope Scope, want int) {
	h.t.Helper()
	if _, status, _ := h.dial("/ws?room="+string(scope), forwardedFor(address)); status != want {
		h.t.Errorf("%s: status %d, want %d", address, status, want)
	}
}
