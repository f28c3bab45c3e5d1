package turnconn

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/stun/v4"
)

var (
	relayed = netip.MustParseAddrPort("198.18.0.1:5000")
	peer    = netip.MustParseAddrPort("198.18.0.2:6000")
	player  = Credentials{"player", "password"}
)

// script is a server that answers each request as a test says.
type script struct {
	answer func(request *stun.Message) []stun.Setter
	frames chan []byte
	closed chan struct{}
	data   [][]byte // channel data that it was sent
}

func (s *script) read(buffer []byte) (int, error) {
	select {
	case frame := <-s.frames:
		return copy(buffer, frame), nil
	case <-s.closed:
		return 0, net.ErrClosed
	}
}

func (s *script) write(frame []byte) {
	request := stun.New()
	if _, packet, ok := parseChannelData(frame); ok {
		s.data = append(s.data, bytes.Clone(packet))
	} else if stun.Decode(frame, request) == nil && request.Type.Class == stun.ClassRequest {
		if reply := s.answer(request); reply != nil {
			s.frames <- stun.MustBuild(append([]stun.Setter{request}, reply...)...).Raw
		}
	}
}

func (*script) lossy() bool { return true }
func (s *script) close()    { close(s.closed) }

type relayedAddress struct{}

func (relayedAddress) AddTo(m *stun.Message) error {
	return stun.XORMappedAddress{IP: relayed.Addr().AsSlice(), Port: int(relayed.Port())}.AddToAs(m, stun.AttrXORRelayedAddress)
}

func refuse(request *stun.Message, code stun.ErrorCode, nonce string) []stun.Setter {
	return []stun.Setter{
		stun.NewType(request.Type.Method, stun.ClassErrorResponse), stun.ErrorCodeAttribute{Code: code, Reason: []byte("\x1b[2J")},
		stun.NewRealm("realm"), stun.NewNonce(nonce),
	}
}

// grant challenges a request without this nonce, and signs its success with password.
func grant(request *stun.Message, nonce, password string) []stun.Setter {
	if given, err := request.Get(stun.AttrNonce); err != nil {
		return refuse(request, stun.CodeUnauthorized, nonce)
	} else if string(given) != nonce {
		return refuse(request, stun.CodeStaleNonce, nonce)
	}
	return []stun.Setter{stun.NewType(request.Type.Method, stun.ClassSuccessResponse), relayedAddress{}, stun.NewLongTermIntegrity(player.Username, "realm", password)}
}

func allocate(t *testing.T, answer func(*stun.Message) []stun.Setter) (*Conn, *script, error) {
	server := &script{answer: answer, frames: make(chan []byte, 16), closed: make(chan struct{})}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	conn, err := Allocate(ctx, Config{Transport: server, Credentials: func() Credentials { return player }})
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, server, err
}

func TestLossAndStaleNoncesAreOutlasted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nonce, requests := "first", 0
		conn, _, err := allocate(t, func(request *stun.Message) []stun.Setter {
			if requests++; requests%3 != 0 {
				return nil
			}
			return grant(request, nonce, player.Password)
		})
		if err != nil || conn.Addr() != relayed {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		conn.mu.Lock()
		nonce = "second"
		conn.mu.Unlock()
		if err := conn.Refresh(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestFailuresAreNamed(t *testing.T) {
	for says, answer := range map[string]func(*stun.Message) []stun.Setter{
		"no answer":   func(r *stun.Message) []stun.Setter { return grant(r, "n", "a forger's") },
		"credentials": func(r *stun.Message) []stun.Setter { return refuse(r, stun.CodeUnauthorized, "n") },
		"quota":       func(r *stun.Message) []stun.Setter { return refuse(r, stun.CodeAllocQuotaReached, "n") },
		"code 438":    func(r *stun.Message) []stun.Setter { return refuse(r, stun.CodeStaleNonce, "n") },
		"has no":      func(*stun.Message) []stun.Setter { return []stun.Setter{stun.BindingSuccess} },
	} {
		synctest.Test(t, func(t *testing.T) {
			if _, _, err := allocate(t, answer); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "\x1b") {
				t.Errorf("want %q, got %q", says, err)
			}
		})
	}
}

func TestOnlyPeersInUseAreRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		binds := map[netip.AddrPort]int{}
		conn, server, err := allocate(t, func(request *stun.Message) []stun.Setter {
			if bound, err := addressIn(request, stun.AttrXORPeerAddress); err == nil {
				binds[bound]++
			}
			return grant(request, "n", player.Password)
		})
		if err != nil {
			t.Fatal(err)
		}
		const sends = 3600
		for i := range uint16(sends) {
			conn.Send([]byte("often"), peer)
			conn.Send([]byte("once"), netip.AddrPortFrom(peer.Addr(), 10000+i))
			time.Sleep(time.Second)
		}
		if binds[peer] != 30 || binds[netip.AddrPortFrom(peer.Addr(), 10000)] != 1 || len(server.data) != sends-1 {
			t.Errorf("%d binds in an hour, and %d packets on channels", binds[peer], len(server.data))
		}
		if held := len(conn.channels.byPeer); held > int(reuseAfter/time.Second)+3 {
			t.Errorf("%d channels are remembered", held)
		}
	})
}

func TestChannelNumbersAreBounded(t *testing.T) {
	var table channelTable
	now := time.Now()
	for i := range uint16(maxChannels) {
		table.channelTo(netip.AddrPortFrom(relayed.Addr(), i), now).askedAt = now
	}
	if table.channelTo(peer, now.Add(reuseAfter)) != nil {
		t.Error("a number was taken while the server may still know it")
	}
	if reused := table.channelTo(peer, now.Add(reuseAfter+1)); reused == nil || table.peerOf(reused.number) != peer || len(table.byPeer) != maxChannels {
		t.Error("an expired number was not reused")
	}
}

func TestAStalledStreamBlocksNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		transport := Stream(near).(*stream)
		for range 1000 {
			transport.write(make([]byte, 1000))
			synctest.Wait()
		}
		if queued := len(transport.unwritten); queued > maxUnwritten+1000 {
			t.Errorf("%d bytes are queued", queued)
		}
		began := time.Now()
		transport.close()
		if _, err := transport.read(make([]byte, maxFrame)); time.Since(began) != flushTimeout || err == nil || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("closed after %v, with %v", time.Since(began), err)
		}
	})
}

func FuzzHandle(f *testing.F) {
	f.Add(appendChannelData(nil, firstChannel, []byte("hello")))
	f.Add(stun.MustBuild(stun.TransactionID, stun.NewType(stun.MethodData, stun.ClassIndication),
		peerAddress(peer), stun.RawAttribute{Type: stun.AttrData, Value: []byte("hello")}).Raw)
	f.Fuzz(func(t *testing.T, frame []byte) {
		conn := newConn(Config{Credentials: func() Credentials { return player }, Receive: func(packet []byte, from netip.AddrPort) {
			if !bytes.Contains(frame, packet) || !from.IsValid() {
				t.Errorf("got %q from %v", packet, from)
			}
		}})
		conn.channels.channelTo(peer, time.Now())
		conn.handle(frame)
		if len(frame) <= maxFrame {
			encoded := appendChannelData(nil, firstChannel, frame)
			if _, packet, ok := parseChannelData(encoded); !ok || !bytes.Equal(packet, frame) || len(encoded)%4 != 0 {
				t.Errorf("%q became %q", frame, encoded)
			}
		}
	})
}
