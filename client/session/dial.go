package session

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

const (
	// handshakeTimeout bounds a dial up to the roster.
	handshakeTimeout = 30 * time.Second
	// tolerableSkew keeps two clients that each err this much within the
	// protocol's 30 s of each other.
	tolerableSkew = 10 * time.Second
)

// DialConfig says where to register, and as whom.
type DialConfig struct {
	// Server, Scope and Key are required. Scope and Key are the Session's.
	Server Server
	Scope  Scope
	Key    *identity.Key
	// Network says which addresses may be dialed, and on which stack.
	Network network.Config
	// PublicOnly refuses loopback and private addresses. Set it for a server
	// that a stranger named.
	PublicOnly bool
	// Opening, if set, goes to Target right behind the registration, without
	// waiting for the roster. It is lost if Target is not there.
	Opening *Message
	Target  identity.PeerID
	// Access is for a private server.
	Access Access
}

// Dial connects to a server and registers in a scope. It returns once the
// roster has arrived, and ctx has no effect after that. If this machine's clock
// is off, the connection keeps the server's time instead.
func Dial(ctx context.Context, config DialConfig) (*WebSocket, error) {
	if config.Server == (Server{}) || config.Key == nil || !config.Scope.Valid() {
		return nil, errors.New("session: Dial needs a server, a key and a valid scope")
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	guard := netguard.New(config.Network)
	if config.PublicOnly {
		guard = guard.PublicOnly()
	}
	socket := &WebSocket{server: config.Server, self: config.Key.ID(), stack: guard.Stack(), access: config.Access}
	frames, skew, err := socket.upgrade(ctx, guard, config)
	if err == nil && skew.Abs() > tolerableSkew {
		// The copy in the upgrade request was misdated, and has spoiled this socket.
		_ = socket.conn.CloseNow()
		socket.clockOffset = skew
		frames, _, err = socket.upgrade(ctx, guard, config)
	}
	if err != nil {
		return nil, err
	}
	if err := socket.register(ctx, frames); err != nil {
		_ = socket.conn.CloseNow()
		return nil, err
	}
	socket.start()
	return socket, nil
}

// upgrade opens w.conn. It returns the frames to send first, and how far the
// server's clock is ahead of w's.
func (w *WebSocket) upgrade(ctx context.Context, guard netguard.Guard, config DialConfig) (frames [][]byte, skew time.Duration, err error) {
	if frames, err = openingFrames(config, w.Now()); err != nil {
		return nil, 0, err
	}
	target := config.Server.roomURL(config.Scope)
	client, err := guard.HTTPClient(target)
	if err != nil {
		return nil, 0, err
	}
	response, err := w.open(ctx, cmp.Or(w.access.Client, client), target, config, frames)
	if err != nil {
		return nil, 0, w.access.RequestError(response, err)
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		skew = date.Sub(w.Now())
	}
	return frames, skew, nil
}

func openingFrames(config DialConfig, now time.Time) ([][]byte, error) {
	self := config.Key.ID()
	proof := wire.SignProof(config.Key, string(config.Scope), now, wire.NewNonce())
	register, err := wire.EncodeFrame(wire.Register{Sender: self, PeerID: self, Proof: &proof})
	if err != nil || config.Opening == nil {
		return [][]byte{register}, err
	}
	signal, err := wire.SignSignal(config.Key, config.Scope, config.Target, *config.Opening, now, wire.NewNonce())
	if err != nil {
		return nil, err
	}
	opening, err := wire.EncodeFrame(signal)
	return [][]byte{register, opening}, err
}

// register sends the opening frames and waits for the roster.
func (w *WebSocket) register(ctx context.Context, frames [][]byte) error {
	for _, frame := range frames {
		if w.conn.Write(ctx, websocket.MessageText, frame) != nil {
			break // The server may have closed with a reason, which reading finds.
		}
	}
	for {
		frame, err := w.readFrame(ctx)
		if err != nil {
			return err
		}
		switch frame := frame.(type) {
		case wire.RoomState:
			w.roster.Store(&frame.Peers)
			return nil
		case wire.Error:
			if refusal := refusals[frame.Code]; refusal != nil {
				return refusal
			}
		}
	}
}
