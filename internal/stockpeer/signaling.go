package stockpeer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/pion/webrtc/v4"
	"golang.org/x/sync/errgroup"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

const (
	connectTimeout = 30 * time.Second
	writeTimeout   = 10 * time.Second
	maxNonces      = 1 << 16
)

// signaling is a WebSocket to the server.
type signaling struct {
	conn   *websocket.Conn
	key    *identity.Key
	scope  wire.Scope
	now    func() time.Time
	nonces *wire.NonceTable
}

// connect registers and, meanwhile, completes the list of ICE servers. The
// roster is not empty.
func connect(ctx context.Context, config Config) (s *signaling, roster []identity.PeerID, iceServers []webrtc.ICEServer, err error) {
	server, err := url.Parse(config.ServerURL)
	if err != nil {
		return nil, nil, nil, netguard.WithoutURL(err)
	}
	client, err := netguard.New(network.Config{
		Stack:                config.Stack,
		Loopback:             config.Net == nil,
		AllowPublicPlaintext: true, // Virtual servers have public addresses.
	}).HTTPClient(server)
	if err != nil {
		return nil, nil, nil, err
	}
	s = &signaling{key: config.Key, scope: config.Room.Scope(), now: config.Stack.Now, nonces: wire.NewNonceTable(maxNonces)}
	iceServers = slices.Clone(config.ICEServers)

	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		roster, err = s.register(ctx, client, *server)
		return err
	})
	if config.FetchToken {
		both.Go(func() error {
			offered, err := s.fetchToken(ctx, client, *server)
			iceServers = append(iceServers, offered...)
			return err
		})
	}
	if err := both.Wait(); err != nil {
		if s.conn != nil {
			_ = s.conn.CloseNow()
		}
		return nil, nil, nil, netguard.WithoutURL(err)
	}
	return s, roster, iceServers, nil
}

func (s *signaling) register(ctx context.Context, client *http.Client, server url.URL) ([]identity.PeerID, error) {
	query := server.Query()
	query.Set("room", string(s.scope))
	server.Path, server.RawQuery = "/ws", query.Encode()
	conn, _, err := websocket.Dial(ctx, server.String(), &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial owns the body.
	if err != nil {
		return nil, err
	}
	s.conn = conn
	conn.SetReadLimit(wire.MaxFrameBytes)
	proof := wire.SignProof(s.key, string(s.scope), s.now(), wire.NewNonce())
	if err := s.write(wire.Register{Sender: s.key.ID(), PeerID: s.key.ID(), Proof: &proof}); err != nil {
		return nil, err
	}
	for {
		frame, err := s.read(ctx)
		if err != nil {
			return nil, err
		}
		switch frame := frame.(type) {
		case wire.RoomState:
			if len(frame.Peers) == 0 {
				return nil, errors.New("the roster is empty")
			}
			return frame.Peers, nil
		case wire.Error:
			return nil, fmt.Errorf("the server answered %s", frame.Code)
		}
	}
}

// fetchToken returns the server's TURN service, if it has one.
func (s *signaling) fetchToken(ctx context.Context, client *http.Client, server url.URL) ([]webrtc.ICEServer, error) {
	server.Scheme, server.Path = strings.Replace(server.Scheme, "ws", "http", 1), wire.TURNRoom
	body := wire.EncodeTokenRequest(wire.TokenRequest{
		PeerID: s.key.ID(),
		Proof:  wire.SignProof(s.key, wire.TURNRoom, s.now(), wire.NewNonce()),
	})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, server.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusNotFound {
		return nil, nil
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the token request was answered with HTTP %d", response.StatusCode)
	}
	if body, err = io.ReadAll(io.LimitReader(response.Body, wire.MaxTokenReplyBytes+1)); err != nil {
		return nil, err
	}
	token, err := wire.ParseTokenReply(body)
	if err != nil {
		return nil, err
	}
	return []webrtc.ICEServer{{URLs: token.URLs, Username: token.Username, Credential: token.Credential}}, nil
}

// read returns the next frame, passing over malformed ones and signals that do
// not verify. One goroutine at a time may call it.
func (s *signaling) read(ctx context.Context) (wire.Frame, error) {
	for {
		_, data, err := s.conn.Read(ctx)
		if err != nil {
			return nil, err
		}
		frame, err := wire.ParseFrame(data)
		if signal, ok := frame.(wire.Signal); err == nil && (!ok || s.verify(signal)) {
			return frame, nil
		}
	}
}

func (s *signaling) verify(signal wire.Signal) bool {
	now := s.now()
	return signal.Scope == s.scope && signal.Target == s.key.ID() &&
		signal.Verify(now) == nil && s.nonces.Add(signal.Signer, signal.Nonce, now) == nil
}

func (s *signaling) send(target identity.PeerID, message wire.Message) error {
	signal, err := wire.SignSignal(s.key, s.scope, target, message, s.now(), wire.NewNonce())
	if err != nil {
		return err
	}
	return s.write(signal)
}

func (s *signaling) write(frame wire.Frame) error {
	data, err := wire.EncodeFrame(frame)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	return s.conn.Write(ctx, websocket.MessageText, data)
}

func (s *signaling) close() {
	_ = s.write(wire.Leave{Sender: s.key.ID()}) // If this fails, the server sees the socket close.
	_ = s.conn.CloseNow()
}
