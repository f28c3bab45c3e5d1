// Package stockpeer is a plain Signaling v1 peer on untuned pion, with trickle
// ICE and in-band channels. Benchmarks measure roomlink against it, and tests
// use it as the peer that is not roomlink. Nothing here may slow it down or
// speed it up beyond what pion's defaults give.
package stockpeer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/pion/ice/v4"
	"github.com/pion/transport/v5"
	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

// The labels of a link's channels.
const (
	Reliable   = "room"  // ordered and retransmitted
	Unreliable = "state" // unordered and never retransmitted
)

var (
	errNoHost    = errors.New("stockpeer: the room has no host")
	errRoomTaken = errors.New("stockpeer: the room already has a host")
	errNoChannel = errors.New("stockpeer: no such channel")
)

// Config says where and how a peer connects. ServerURL and Room are required.
type Config struct {
	// Stack carries the signaling, and Net the peer connections. Leave both nil
	// for real sockets, which are confined to loopback.
	Stack network.Stack
	Net   transport.Net
	// ServerURL is ws://host, with or without /ws.
	ServerURL string
	Room      wire.RoomID
	// Key is the peer's identity. Nil makes a fresh one.
	Key        *identity.Key
	ICEServers []webrtc.ICEServer
	// RelayOnly uses no candidates but TURN's.
	RelayOnly bool
	// FetchToken adds the server's TURN service to ICEServers. The token is
	// fetched once, while the WebSocket is dialed.
	FetchToken bool
	// Echo returns each message to its sender instead of reporting it.
	Echo bool
	// OnMessage, if set, takes each message on pion's goroutine, instead of Next.
	OnMessage func(Event)
	// Mesh has each member offer to every later one, as the host does. All of a
	// room's peers need the same setting.
	Mesh bool
	// EditCandidate, if set, rewrites each candidate that this peer sends.
	EditCandidate func(string) string
	// EditRemoteSDP, if set, rewrites each description that this peer receives.
	EditRemoteSDP func(string) string
}

// Peer is one member of a room. It is safe for concurrent use.
type Peer struct {
	config    Config
	api       *webrtc.API
	rtcConfig webrtc.Configuration
	signaling *signaling
	host      identity.PeerID
	inbox     *inbox
	running   sync.WaitGroup

	// joined gets the outcome of the link to the host, for Join.
	joined chan error

	mu     sync.Mutex
	links  map[identity.PeerID]*link
	closed bool
}

// Host opens the room, and offers to each peer that enters it. ctx bounds only
// this call.
func Host(ctx context.Context, config Config) (*Peer, error) {
	p, err := register(ctx, config)
	if err != nil {
		return nil, err
	}
	if p.host != p.ID() {
		p.Close()
		return nil, errRoomTaken
	}
	p.running.Go(p.serve)
	return p, nil
}

// Join enters the room, answers its host, and returns once both channels are
// open. ctx bounds only this call.
func Join(ctx context.Context, config Config) (*Peer, error) {
	p, err := register(ctx, config)
	if err != nil {
		return nil, err
	}
	if p.host == p.ID() {
		p.Close()
		return nil, errNoHost
	}
	p.running.Go(p.serve)
	select {
	case err = <-p.joined:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("stockpeer: join: %w", err)
	}
	return p, nil
}

func register(ctx context.Context, config Config) (*Peer, error) {
	if config.Key == nil {
		config.Key = identity.Generate()
	}
	if config.Stack == nil {
		config.Stack = network.System()
	}
	s, roster, iceServers, err := connect(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("stockpeer: %w", err)
	}
	p := &Peer{
		config:    config,
		api:       newAPI(config.Net),
		rtcConfig: webrtc.Configuration{ICEServers: iceServers},
		signaling: s,
		host:      roster[0],
		inbox:     newInbox(),
		joined:    make(chan error, 1),
		links:     make(map[identity.PeerID]*link),
	}
	if config.RelayOnly {
		p.rtcConfig.ICETransportPolicy = webrtc.ICETransportPolicyRelay
	}
	return p, nil
}

// newAPI departs from pion's defaults only to keep traffic off real networks,
// and to leave closing to closeConn.
func newAPI(virtual transport.Net) *webrtc.API {
	var settings webrtc.SettingEngine
	settings.SetICEMulticastDNSMode(ice.MulticastDNSModeDisabled)
	settings.DisableCloseByDTLS(true)
	if virtual != nil {
		settings.SetNet(virtual)
	} else {
		settings.SetIncludeLoopbackCandidate(true)
		settings.SetIPFilter(net.IP.IsLoopback)
		settings.SetRemoteIPFilter(net.IP.IsLoopback)
	}
	return webrtc.NewAPI(webrtc.WithSettingEngine(settings))
}

// ID returns this peer's id.
func (p *Peer) ID() identity.PeerID { return p.config.Key.ID() }

// Send queues one message. Like pion, it never blocks and sets no bound: for
// bulk traffic, watch the Channel's BufferedAmount.
func (p *Peer) Send(peer identity.PeerID, label string, data []byte) error {
	channel := p.Channel(peer, label)
	if channel == nil {
		return errNoChannel
	}
	return channel.Send(data)
}

// Next waits for the next event. After Close it returns net.ErrClosed.
func (p *Peer) Next(ctx context.Context) (Event, error) { return p.inbox.next(ctx) }

// PeerConnection returns the connection to peer, or nil. Its handlers for
// candidates, data channels and the connection state are taken.
func (p *Peer) PeerConnection(peer identity.PeerID) *webrtc.PeerConnection {
	if l := p.link(peer); l != nil {
		return l.conn
	}
	return nil
}

// Channel returns the open channel with that label to peer, or nil.
func (p *Peer) Channel(peer identity.PeerID, label string) *webrtc.DataChannel {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.links[peer]; l != nil {
		return l.channels[label]
	}
	return nil
}

func (p *Peer) link(peer identity.PeerID) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.links[peer]
}

// Close leaves the room without waiting for queued messages, and returns once
// every connection is closed. It may be called more than once.
func (p *Peer) Close() {
	p.inbox.close()
	p.mu.Lock()
	p.closed = true
	for _, l := range p.links {
		l.endLocked(net.ErrClosed)
	}
	p.mu.Unlock()
	p.signaling.close()
	p.running.Wait()
}

func (p *Peer) settleJoin(outcome error) {
	select {
	case p.joined <- outcome:
	default:
	}
}
