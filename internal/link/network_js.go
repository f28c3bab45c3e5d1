package link

import (
	"io"
	"slices"
	"sync"

	"github.com/gammazero/deque"
	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/internal/netguard"
)

// InBrowser says that the browser runs ICE, rather than package endpoint.
const InBrowser = true

// maxUnreadBytes bounds a channel whose reader waits, since a page cannot push
// back on SCTP.
const maxUnreadBytes = 4 * Window

// Network is what the links of one scope share, which in a browser is only the guard.
type Network struct{ guard netguard.Guard }

// Certificates is empty: the browser keeps its own.
type Certificates struct{}

// OpenNetwork returns the browser's network.
func OpenNetwork(config NetworkConfig) (*Network, error) { return &Network{config.Guard}, nil }

// Prepare does nothing: a browser gathers for each link.
func (*Network) Prepare(ice.Snapshot) {}

// RelayErr is nil: the browser does not say.
func (*Network) RelayErr() error { return nil }

// Close has nothing to release.
func (*Network) Close() {}

func (n *Network) connect(config Config, _ func()) (*webrtc.PeerConnection, *paths, error) {
	pc, err := webrtc.NewPeerConnection(config.Snapshot.Configuration())
	if err != nil {
		return nil, nil, err
	}
	p := &paths{pc: pc, guard: n.guard}
	pc.OnICECandidate(func(candidate *webrtc.ICECandidate) {
		if candidate != nil {
			p.mu.Lock()
			p.gathered = append(p.gathered, candidate.ToJSON().Candidate)
			p.mu.Unlock()
			config.Notify()
		}
	})
	return pc, p, nil
}

// paths is a link's side of ICE.
type paths struct {
	pc       *webrtc.PeerConnection
	guard    netguard.Guard
	mu       sync.Mutex
	gathered []string
}

func (*paths) gather(pc *webrtc.PeerConnection, snapshot ice.Snapshot, _ bool) {
	_ = pc.SetConfiguration(snapshot.Configuration()) // The servers in use stay if this fails.
}

func (p *paths) candidates() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.gathered)
}

func (p *paths) setLocal(Description) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.gathered = nil
}

func (*paths) setRemote(Description, bool) {}

func (p *paths) admit(candidate string) bool {
	_, _, ok := parseCandidate(p.guard, candidate)
	return ok
}

func (p *paths) interrupted() bool {
	state := p.pc.ConnectionState()
	return state == webrtc.PeerConnectionStateDisconnected || state == webrtc.PeerConnectionStateFailed
}

func (p *paths) stats() Stats {
	pair, err := p.pc.SCTP().Transport().ICETransport().GetSelectedCandidatePair()
	return Stats{Relayed: err == nil && pair != nil &&
		(pair.Local.Typ == webrtc.ICECandidateTypeRelay || pair.Remote.Typ == webrtc.ICECandidateTypeRelay)}
}

func (*paths) close(pc *webrtc.PeerConnection) { _ = pc.Close() }

// congestionWindow is hidden from a page, whose buffered amount counts only what is unsent.
func congestionWindow(*webrtc.PeerConnection) uint64 { return 0 }

// browserStream gives a browser's channel the reads of a detached one.
type browserStream struct {
	channel  *webrtc.DataChannel
	changed  *sync.Cond
	messages deque.Deque[[]byte]
	unread   int
	closed   bool
}

func onOpen(channel *webrtc.DataChannel, opened func(stream, error)) {
	s := &browserStream{channel: channel, changed: sync.NewCond(new(sync.Mutex))}
	update := func(change func()) {
		s.changed.L.Lock()
		defer s.changed.L.Unlock()
		change()
		s.changed.Signal()
	}
	channel.OnMessage(func(message webrtc.DataChannelMessage) {
		update(func() {
			if s.closed = s.closed || s.unread > maxUnreadBytes; !s.closed {
				s.messages.PushBack(message.Data)
				s.unread += Cost(len(message.Data))
			}
		})
	})
	channel.OnClose(func() { update(func() { s.closed = true }) })
	channel.OnOpen(func() { opened(s, nil) })
}

func (s *browserStream) Read(buffer []byte) (int, error) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	for s.messages.Len() == 0 {
		if s.closed {
			return 0, io.EOF
		}
		s.changed.Wait()
	}
	if len(s.messages.Front()) > len(buffer) {
		return 0, io.ErrShortBuffer
	}
	n := copy(buffer, s.messages.PopFront())
	s.unread -= Cost(n)
	return n, nil
}

func (s *browserStream) Write(message []byte) (int, error) {
	return len(message), s.channel.Send(message)
}
