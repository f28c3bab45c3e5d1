package gossip

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	p2pnet "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// handover bounds how long a returning peer waits for its old self to be forgotten.
const handover = 2 * time.Second

// streams is the host as pubsub sees it. Through it pubsub never dials, uses
// relayed connections, survives a peer's quick return, and can be removed from a
// host that lives on.
type streams struct {
	host.Host
	floods func(peer.ID) bool

	mu       sync.Mutex
	ended    bool
	handlers []protocol.ID
	inbound  map[peer.ID]p2pnet.Stream
	outbound map[peer.ID]outboundStream
}

type outboundStream struct {
	p2pnet.Stream
	forgotten chan struct{}
}

func newStreams(h host.Host, floods func(peer.ID) bool) *streams {
	return &streams{Host: h, floods: floods, inbound: map[peer.ID]p2pnet.Stream{}, outbound: map[peer.ID]outboundStream{}}
}

// existing makes a stream use a connection that is already there, even a relayed one.
func existing(ctx context.Context) context.Context {
	return p2pnet.WithAllowLimitedConn(p2pnet.WithNoDial(ctx, "gossip"), "gossip")
}

func (s *streams) NewStream(ctx context.Context, id peer.ID, protocols ...protocol.ID) (p2pnet.Stream, error) {
	if s.floods(id) {
		protocols = []protocol.ID{pubsub.FloodSubID}
	}
	stream, err := s.Host.NewStream(existing(ctx), id, protocols...)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		_ = stream.Reset()
		return nil, net.ErrClosed
	}
	s.outbound[id] = outboundStream{stream, make(chan struct{})}
	return stream, nil
}

// forgotten is called once pubsub has dropped all that it knew of a peer.
func (s *streams) forgotten(id peer.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if out, ok := s.outbound[id]; ok {
		close(out.forgotten)
		delete(s.outbound, id)
	}
}

func (s *streams) SetStreamHandler(id protocol.ID, handle p2pnet.StreamHandler) {
	s.register(id, func(stream p2pnet.Stream) {
		defer s.release(stream)
		if s.admit(stream) {
			handle(stream)
		} else {
			_ = stream.Reset()
		}
	})
}

// register sets a handler that Close removes.
func (s *streams) register(id protocol.ID, handle p2pnet.StreamHandler) {
	s.mu.Lock()
	s.handlers = append(s.handlers, id)
	s.mu.Unlock()
	s.Host.SetStreamHandler(id, handle)
}

// admit deals with a peer that is back, say after a crash, before we noticed it
// leave. pubsub would go on writing to the dead connection, and on giving that up
// would forget the subscriptions that came over the new one. So the old goes first.
func (s *streams) admit(stream p2pnet.Stream) bool {
	conn := stream.Conn()
	s.mu.Lock()
	old, out, ended := s.inbound[conn.RemotePeer()], s.outbound[conn.RemotePeer()], s.ended
	s.inbound[conn.RemotePeer()] = stream
	s.mu.Unlock()
	if ended {
		return false
	}
	if old != nil && old.Conn() != conn {
		for _, stale := range []p2pnet.Stream{old, out.Stream} {
			if stale != nil && stale.Conn() != conn {
				_ = stale.Conn().Close()
			}
		}
	}
	if out.Stream != nil && out.Conn().IsClosed() {
		select {
		case <-out.forgotten:
		case <-time.After(handover):
		}
	}
	return true
}

func (s *streams) release(stream p2pnet.Stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id := stream.Conn().RemotePeer(); s.inbound[id] == stream {
		delete(s.inbound, id)
	}
}

// finish ends our side of every stream, and waits for each peer to end its own,
// which it does once it has read everything.
func (s *streams) finish(ctx context.Context) {
	s.mu.Lock()
	s.ended = true
	open := slices.Collect(maps.Values(s.outbound))
	s.mu.Unlock()
	deadline, _ := ctx.Deadline()
	for _, out := range open {
		_ = out.SetWriteDeadline(deadline)
		_ = out.CloseWrite()
	}
	for _, out := range open {
		select {
		case <-out.forgotten:
		case <-ctx.Done():
		}
	}
}

// Close takes the node's handlers and streams off the host, and leaves that open.
func (s *streams) Close() error {
	s.mu.Lock()
	s.ended = true
	handlers, open := s.handlers, slices.Collect(maps.Values(s.inbound))
	for id, out := range s.outbound {
		open = append(open, out.Stream)
		close(out.forgotten)
		delete(s.outbound, id)
	}
	s.mu.Unlock()
	for _, id := range handlers {
		s.RemoveStreamHandler(id)
	}
	for _, stream := range open {
		_ = stream.Reset()
	}
	return nil
}

func (s *streams) Network() p2pnet.Network { return relayedToo{s.Host.Network()} }

// relayedToo has pubsub take a peer behind a relay for connected.
type relayedToo struct{ p2pnet.Network }

func (r relayedToo) Connectedness(id peer.ID) p2pnet.Connectedness {
	if state := r.Network.Connectedness(id); state != p2pnet.Limited {
		return state
	}
	return p2pnet.Connected
}
