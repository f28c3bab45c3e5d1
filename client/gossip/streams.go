package gossip

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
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
	floods     func(peer.ID) bool
	supplanted func(by peer.ID)

	mu       sync.Mutex
	ended    bool
	handlers []protocol.ID
	inbound  map[peer.ID]*inboundStream
	outbound map[peer.ID]*outboundStream
}

// inboundStream outlives the stream in the other direction at times. When that
// one ends, pubsub forgets the subscriptions that came over this one, and the
// peer never repeats them. So they are kept, and put into its next RPC.
type inboundStream struct {
	p2pnet.Stream
	released chan struct{}
	admitted bool
	kept     []*pb.RPC_SubOpts
}

type outboundStream struct {
	p2pnet.Stream
	forgotten  chan struct{}
	writing    sync.Mutex
	supplanted func(by peer.ID)
}

// Read is how pubsub waits for the stream's end.
func (out *outboundStream) Read(p []byte) (int, error) {
	n, err := out.Stream.Read(p)
	if errors.Is(err, &p2pnet.ConnError{Remote: true, ErrorCode: p2pnet.ConnSupplanted}) {
		out.supplanted(out.Conn().RemotePeer())
	}
	return n, err
}

// Write is called with one whole RPC at a time.
func (out *outboundStream) Write(rpc []byte) (int, error) {
	out.writing.Lock()
	defer out.writing.Unlock()
	return out.Stream.Write(rpc)
}

// nudge sends an empty RPC, into which the peer can put what it kept of ours.
func (out *outboundStream) nudge() {
	if out.Protocol() == pubsub.FloodSubID && out.writing.TryLock() {
		defer out.writing.Unlock()
		const emptyControl = "\x02\x1a\x00" // With its length first.
		_ = out.SetWriteDeadline(time.Now().Add(handover))
		if _, err := io.WriteString(out.Stream, emptyControl); err != nil {
			_ = out.Reset()
		}
	}
}

func newStreams(h host.Host, floods func(peer.ID) bool, supplanted func(peer.ID)) *streams {
	return &streams{Host: h, floods: floods, supplanted: supplanted, inbound: map[peer.ID]*inboundStream{}, outbound: map[peer.ID]*outboundStream{}}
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
	s.outbound[id] = &outboundStream{Stream: stream, forgotten: make(chan struct{}), supplanted: s.supplanted}
	return s.outbound[id], nil
}

// forgotten is called once pubsub has dropped all that it knew of a peer.
func (s *streams) forgotten(id peer.ID, subscriptions []*pb.RPC_SubOpts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if in := s.inbound[id]; in != nil && in.admitted && len(subscriptions) > 0 {
		in.kept = subscriptions
	}
	if out, ok := s.outbound[id]; ok {
		close(out.forgotten)
		delete(s.outbound, id)
	}
}

// recall returns, once, the subscriptions that pubsub forgot and that still hold.
func (s *streams) recall(id peer.ID) (kept []*pb.RPC_SubOpts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if in := s.inbound[id]; in != nil {
		kept, in.kept = in.kept, nil
	}
	return kept
}

func (s *streams) SetStreamHandler(id protocol.ID, handle p2pnet.StreamHandler) {
	s.register(id, func(stream p2pnet.Stream) {
		in := &inboundStream{Stream: stream, released: make(chan struct{})}
		defer s.release(in)
		if s.admit(in) {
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

// admit lets pubsub finish with a peer's earlier streams first, or it would
// forget the new one's subscriptions along with theirs. An earlier stream on
// another connection means that the peer is back, say after a crash, before we
// noticed it leave. pubsub would go on writing to that dead connection.
func (s *streams) admit(in *inboundStream) bool {
	conn := in.Conn()
	s.mu.Lock()
	old, out, ended := s.inbound[conn.RemotePeer()], s.outbound[conn.RemotePeer()], s.ended
	s.inbound[conn.RemotePeer()] = in
	s.mu.Unlock()
	if ended {
		return false
	}
	if old != nil {
		if old.Conn() != conn {
			_ = old.Conn().CloseWithError(p2pnet.ConnSupplanted)
			if out != nil && out.Conn() != conn {
				_ = out.Conn().CloseWithError(p2pnet.ConnSupplanted)
			}
		}
		_ = old.Reset() // Not sooner, or the peer would read this in place of the reason.
		awaitHandover(old.released)
	}
	if out != nil && out.Conn().IsClosed() {
		awaitHandover(out.forgotten)
	} else if out != nil {
		out.nudge()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	in.admitted = true
	return true
}

func awaitHandover(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(handover):
	}
}

func (s *streams) release(in *inboundStream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(in.released)
	if id := in.Conn().RemotePeer(); s.inbound[id] == in {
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
	handlers := s.handlers
	var open []p2pnet.Stream
	for _, in := range s.inbound {
		open = append(open, in.Stream)
	}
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
