package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/vectors"
	"github.com/roomlink/roomlink/internal/wire"
)

type transcript struct {
	vectors.Case
	Env       map[string]string
	Steps     []step
	StillOpen []string
}

type step struct {
	Op, Conn, Note, Ours      string
	Method, Path, Frame, Body string
	FrameHex                  vectors.Hex
	Recipe                    *vectors.Recipe
	Headers                   map[string]string
	Binary, WaitedForTick     bool
	AnswersPings              *bool
	Code, Repeat, Count       int
	HTTPStatus                int
	MS, Now                   int64
	Joins                     []struct{ Conn, Frame string }
	Events                    []event
	Response                  response
}

type event struct {
	Conn, Frame, CloseReason string
	HTTPStatus, CloseCode    int
	NoResponse               bool
}

type response struct {
	Status            int
	ContentType, Body string
}

func TestTranscriptVectors(t *testing.T) {
	vectors.Each(t, vectors.LoadBundled[struct{ Scenarios []transcript }](t, "transcripts.json").Scenarios, replay)
}

func TestTokenEndpointVectors(t *testing.T) {
	vectors.Each(t, vectors.LoadBundled[struct{ Endpoint []transcript }](t, "turn.json").Endpoint, replay)
}

func TestCredentialVectors(t *testing.T) {
	type token struct {
		vectors.Case
		Secret, Username, Credential string
		PeerID                       identity.PeerID
		Now                          int64
		TTLSec                       int
	}
	vectors.Each(t, vectors.LoadBundled[struct{ Tokens []token }](t, "turn.json").Tokens, func(t *testing.T, c token) {
		got := newTURNIssuer(Config{TURNSecret: c.Secret}).Issue(c.PeerID, time.UnixMilli(c.Now))
		if got.Username != c.Username || got.Credential != c.Credential || got.TTLSec != c.TTLSec {
			t.Errorf("got %+v", got)
		}
	})
}

// replayer plays a transcript against the real handler.
type replayer struct {
	*harness
	clients map[string]*client
	// lead is how far the server's clock is ahead of the bubble's timers. It lets
	// a deadline pass unnoticed, as it does between the recorded server's ticks.
	lead atomic.Int64
}

func replay(t *testing.T, script transcript) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.UnixMilli(script.Steps[0].Now)))
		number := func(name string) int { return must(strconv.Atoi(cmp.Or(script.Env[name], "0"))) }
		r := &replayer{clients: map[string]*client{}}
		r.harness = newHarness(t, Config{
			RateLimitPerMin: number("RATE_LIMIT_PER_MIN"),
			PeerTimeout:     time.Duration(number("PEER_TIMEOUT_MS")) * time.Millisecond,
			TURNSecret:      script.Env["TURN_SHARED_SECRET"],
			TURNURLs:        strings.Split(script.Env["TURN_URLS"], ","),
			Now:             func() time.Time { return time.Now().Add(time.Duration(r.lead.Load())) },
		})
		for i, s := range script.Steps {
			if s.Ours != "" {
				s = ourVersion(t, s)
				script.StillOpen = slices.DeleteFunc(script.StillOpen, func(name string) bool { return name == s.Conn })
			}
			got := append(r.play(s), r.collect()...)
			if got, want := byConn(got), byConn(s.Events); !reflect.DeepEqual(got, want) {
				t.Fatalf("step %d (%s %s)\n got %v\nwant %v", i, s.Op, s.Note, got, want)
			}
		}
		if open := slices.Sorted(maps.Keys(r.clients)); !slices.Equal(open, slices.Sorted(slices.Values(script.StillOpen))) {
			t.Errorf("still open: %v, want %v", open, script.StillOpen)
		}
	})
}

// ourVersion spells out the steps in which roomlink differs on purpose.
func ourVersion(t *testing.T, s step) step {
	switch {
	case s.Op == "send" && strings.HasPrefix(s.Ours, string(wire.CodeRegisterRejected)):
		s.Events = []event{
			{Conn: s.Conn, Frame: string(encode(wire.Error{Code: wire.CodeRegisterRejected}))},
			{Conn: s.Conn, CloseCode: int(websocket.StatusPolicyViolation), CloseReason: string(wire.CodeRegisterRejected)},
		}
	case s.Op == "connect" && s.Events[0].NoResponse:
		s.Events = []event{{Conn: s.Conn, HTTPStatus: http.StatusNotFound}}
	case s.Method == http.MethodOptions:
		s.Response = response{Status: http.StatusNoContent}
	case s.Method == http.MethodGet && strings.HasPrefix(s.Path, "/ws"):
		s.Response = response{Status: http.StatusUpgradeRequired}
	case s.Method != http.MethodGet:
		t.Fatalf("no expectation for %q", s.Ours)
	}
	return s
}

// play carries out a step, and returns the events that are not read from a socket.
func (r *replayer) play(s step) []event {
	switch c := r.clients[s.Conn]; s.Op {
	case "connect":
		return []event{{Conn: s.Conn, HTTPStatus: r.connect(s.Conn, s)}}
	case "connectAndClose":
		for range s.Count {
			c, status, _ := r.dial(s.Path, websocket.DialOptions{})
			if status != s.HTTPStatus || c.ws.Close(websocket.StatusNormalClosure, "") != nil {
				r.t.Fatalf("status %d, or an unclean close", status)
			}
		}
	case "fill":
		for _, join := range s.Joins {
			r.connect(join.Conn, s)
			r.clients[join.Conn].send([]byte(join.Frame))
			r.collect()
		}
	case "send":
		r.send(c, s)
	case "close":
		_ = c.ws.Close(cmp.Or(websocket.StatusCode(s.Code), websocket.StatusNoStatusRcvd), "") // The reader records the outcome.
	case "abort":
		delete(r.clients, s.Conn)
		_ = c.ws.CloseNow()
	case "advance":
		r.advance(time.Duration(s.MS)*time.Millisecond, s.WaitedForTick)
	case "http":
		for range max(s.Repeat, 1) {
			r.request(s)
		}
	default:
		r.t.Fatalf("unknown op %q", s.Op)
	}
	return nil
}

func (r *replayer) connect(name string, s step) int {
	c, status, _ := r.dial(s.Path, websocket.DialOptions{
		HTTPHeader:     headerOf(s),
		OnPingReceived: func(context.Context, []byte) bool { return s.AnswersPings == nil || *s.AnswersPings },
	})
	if c != nil {
		r.clients[name] = c.listen(0)
	}
	return status
}

func (r *replayer) send(c *client, s step) {
	kind := websocket.MessageText
	if s.Binary {
		kind = websocket.MessageBinary
	}
	for range max(s.Repeat, 1) {
		// A refused frame may be cut short. The events tell.
		_ = c.ws.Write(r.t.Context(), kind, s.Recipe.Or(r.t, s.Frame+string(s.FrameHex)))
	}
}

func (r *replayer) advance(by time.Duration, tick bool) {
	if tick {
		time.Sleep(by + time.Duration(r.lead.Swap(0)))
		return
	}
	time.Sleep(by - time.Millisecond)
	synctest.Wait()
	r.lead.Add(int64(time.Millisecond))
}

func (r *replayer) request(s step) {
	request := must(http.NewRequestWithContext(r.t.Context(), s.Method, "http://signal.test"+s.Path, bytes.NewReader(s.Recipe.Or(r.t, s.Body))))
	request.Header = headerOf(s)
	reply := must(r.http.Do(request))
	defer func() { _ = reply.Body.Close() }()
	got := response{reply.StatusCode, reply.Header.Get("Content-Type"), string(must(io.ReadAll(reply.Body)))}
	if got.Status != s.Response.Status || s.Ours == "" && got != s.Response {
		r.t.Errorf("%s\n got %+v\nwant %+v", s.Note, got, s.Response)
	}
}

// collect returns what the sockets have read, and forgets those that ended.
func (r *replayer) collect() (events []event) {
	for name, c := range r.clients {
		frames, err := c.take()
		for _, frame := range frames {
			events = append(events, event{Conn: name, Frame: string(frame)})
		}
		if err != nil {
			closed, _ := errors.AsType[websocket.CloseError](err)
			if closed.Code == websocket.StatusMessageTooBig {
				closed.Reason = "" // The WebSocket library words its own.
			}
			events = append(events, event{Conn: name, CloseCode: int(closed.Code), CloseReason: closed.Reason})
			delete(r.clients, name)
		}
	}
	return events
}

// byConn groups events by socket, with each frame as its JSON value.
func byConn(events []event) map[string][]any {
	grouped := map[string][]any{}
	for _, e := range events {
		var value any
		if json.Unmarshal([]byte(e.Frame), &value) != nil {
			value = e
		}
		grouped[e.Conn] = append(grouped[e.Conn], value)
	}
	return grouped
}

func headerOf(s step) http.Header {
	header := http.Header{}
	for name, value := range s.Headers {
		header.Set(name, value)
	}
	return header
}
