//go:build system

package workers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

// patience bounds every wait.
const patience = 30 * time.Second

// site is a server of either kind, as one test sees it.
type site struct {
	tb   testing.TB
	host string
}

var addresses atomic.Uint32

// newAddress returns a client address for a header, in a /64 of its own.
func newAddress() string { return fmt.Sprintf("2001:db8:%x::1", addresses.Add(1)) }

// from names a client's address as each server's proxy would.
func from(address string) http.Header {
	return http.Header{"Cf-Connecting-Ip": {address}, "X-Forwarded-For": {address}}
}

var web = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}

type answer struct {
	status int
	header http.Header
	body   string
}

func (s site) request(method, path string, header http.Header, body string) answer {
	s.tb.Helper()
	request := must(http.NewRequestWithContext(s.tb.Context(), method, "http://"+s.host+path, strings.NewReader(body)))
	request.Header = header
	response, err := web.Do(request)
	check(s.tb, err)
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func (s site) expectStatus(got answer, want int) {
	s.tb.Helper()
	if got.status != want {
		s.tb.Fatalf("got %+v, want status %d", got, want)
	}
}

func tokenRequest(key *identity.Key, at time.Time) string {
	proof := wire.SignProof(key, wire.TURNRoom, at, wire.NewNonce())
	return string(wire.EncodeTokenRequest(wire.TokenRequest{PeerID: key.ID(), Proof: proof}))
}

type room struct {
	site
	scope wire.Scope
}

func (s site) newRoom() room { return room{s, wire.NewRoomID().Scope()} }

// peer is a client of plain Signaling v1.
type peer struct {
	room
	key *identity.Key
	ws  *websocket.Conn
	// proof is the register frame that it joined with.
	proof []byte
}

// upgrade returns no peer if it is refused.
func (r room) upgrade(key *identity.Key, header http.Header) (*peer, answer) {
	r.tb.Helper()
	ws, response, err := websocket.Dial(r.tb.Context(), "ws://"+r.host+"/ws?room="+string(r.scope), &websocket.DialOptions{HTTPClient: web, HTTPHeader: header})
	if response == nil {
		r.tb.Fatal(err)
	}
	got := answer{status: response.StatusCode, header: response.Header}
	if err != nil {
		return nil, got
	}
	ws.SetReadLimit(wire.MaxFrameBytes)
	r.tb.Cleanup(func() { _ = ws.CloseNow() })
	return &peer{room: r, key: key, ws: ws}, got
}

func (r room) dial(key *identity.Key) *peer {
	r.tb.Helper()
	p, got := r.upgrade(key, from(newAddress()))
	r.expectStatus(got, http.StatusSwitchingProtocols)
	return p
}

// register opens a socket for key, and checks the roster that it gets.
func (r room) register(key *identity.Key, roster ...identity.PeerID) *peer {
	r.tb.Helper()
	p := r.dial(key)
	p.proof = r.registerFrame(key, time.Now())
	p.send(p.proof)
	p.expect(encode(wire.RoomState{Peers: roster}))
	return p
}

// join adds a newcomer behind the members, who must each hear of it.
func (r room) join(members ...*peer) *peer {
	r.tb.Helper()
	key := identity.Generate()
	p := r.register(key, append(ids(members...), key.ID())...)
	for _, member := range members {
		member.expect(encode(wire.PeerJoined{Peer: key.ID()}))
	}
	return p
}

func (r room) pair() (first, second *peer) {
	r.tb.Helper()
	first = r.join()
	return first, r.join(first)
}

func ids(peers ...*peer) (list []identity.PeerID) {
	for _, p := range peers {
		list = append(list, p.key.ID())
	}
	return list
}

func encode(frame wire.Frame) []byte { return must(wire.EncodeFrame(frame)) }

func (r room) registerFrame(key *identity.Key, at time.Time) []byte {
	return encode(wire.Register{Sender: key.ID(), PeerID: key.ID(), Proof: new(wire.SignProof(key, string(r.scope), at, wire.NewNonce()))})
}

func (r room) offerAt(sender, target *identity.Key, sdp string, at time.Time) []byte {
	return encode(must(wire.SignSignal(sender, r.scope, target.ID(), wire.Message{Type: wire.Offer, SDP: sdp}, at, wire.NewNonce())))
}

func (p *peer) offer(to *peer, sdp string) []byte { return p.offerAt(p.key, to.key, sdp, time.Now()) }

func (p *peer) send(frames ...[]byte) {
	p.tb.Helper()
	for _, frame := range frames {
		check(p.tb, p.ws.Write(p.tb.Context(), websocket.MessageText, frame))
	}
}

func (p *peer) read() ([]byte, error) {
	ctx, cancel := context.WithTimeout(p.tb.Context(), patience)
	defer cancel()
	_, frame, err := p.ws.Read(ctx)
	return frame, err
}

func (p *peer) expect(frames ...[]byte) {
	p.tb.Helper()
	for _, want := range frames {
		if got, err := p.read(); !bytes.Equal(got, want) {
			p.tb.Fatalf("error: %v\n got %.400s\nwant %.400s", err, got, want)
		}
	}
}

// reaches relays a fresh signal, which also shows that nothing was on its way before it.
func (p *peer) reaches(to *peer) []byte {
	p.tb.Helper()
	signal := p.offer(to, "v=0")
	p.send(signal)
	to.expect(signal)
	return signal
}

// expectEnd checks that the socket ends with no further frame, and returns how.
func (p *peer) expectEnd() websocket.CloseError {
	p.tb.Helper()
	frame, err := p.read()
	if err == nil || errors.Is(err, context.DeadlineExceeded) {
		p.tb.Fatalf("got %.400s (%v), want the end of the socket", frame, err)
	}
	closed, _ := errors.AsType[websocket.CloseError](err)
	return closed
}

func (p *peer) expectClose(code wire.Code) {
	p.tb.Helper()
	if got := p.expectEnd(); got.Code != websocket.StatusPolicyViolation || got.Reason != string(code) {
		p.tb.Fatalf("got %v, want a close for %s", got, code)
	}
}

// expectRefusal checks what a new socket gets for its first frame.
func (r room) expectRefusal(frame []byte, code wire.Code) {
	r.tb.Helper()
	p := r.dial(nil)
	p.send(frame)
	p.expect(encode(wire.Error{Code: code}))
	p.expectClose(code)
}
