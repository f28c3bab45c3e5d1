//go:build unix

package main

import (
	"context"
	"sync"

	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/stockpeer"
	"github.com/roomlink/roomlink/internal/wire"
)

// A stock sender pauses when its buffer is full and resumes at half, as in pion's
// example of flow control.
const (
	// deepBuffer keeps a long path busy.
	deepBuffer = 1 << 20
	// shallowBuffer suits loopback, where more can overflow the receiving socket
	// and stall SCTP for a second.
	shallowBuffer = 64 << 10
)

// stockPlayer takes messages straight from pion's callback, with no queue
// between. pion's Disconnected state is its PeerInterrupted.
type stockPlayer struct {
	peer    *stockpeer.Peer
	buffer  uint64
	drained chan struct{}

	mu     sync.Mutex
	states []*webrtc.DataChannel
}

func enterStock(v *venue, p *player) library {
	role := stockpeer.Join
	if v.invite == "" {
		role, v.invite = stockpeer.Host, string(wire.NewRoomID())
	}
	config := stockpeer.Config{
		ServerURL: v.servers[0], Room: wire.RoomID(v.invite), Mesh: true, RelayOnly: v.ice.RelayOnly, FetchToken: v.needsToken,
		OnMessage: func(e stockpeer.Event) {
			p.deliver(client.Event{Kind: client.Message, Peer: e.Peer, Channel: client.Channel(e.Label), Data: e.Data})
		},
	}
	for _, server := range v.ice.Servers {
		config.ICEServers = append(config.ICEServers, webrtc.ICEServer{URLs: []string{server.URL}})
	}
	if host, virtual := p.network().Stack.(*simnet.Host); virtual {
		config.Stack, config.Net = host, host.PionNet()
	}
	s := &stockPlayer{peer: must(role(context.Background(), config)), buffer: v.stockBuffer, drained: make(chan struct{}, 1)}
	go func() {
		for {
			event, err := s.peer.Next(context.Background())
			if err != nil {
				return
			}
			if event.Kind == stockpeer.Joined {
				s.adopt(event.Peer, p)
			} else {
				p.deliver(client.Event{Kind: client.PeerLeft, Peer: event.Peer, Cause: client.Closed})
			}
		}
	}()
	return s
}

func (s *stockPlayer) adopt(peer client.PeerID, p *player) {
	s.connection(peer).OnICEConnectionStateChange(func(state webrtc.ICEConnectionState) {
		if state == webrtc.ICEConnectionStateDisconnected {
			p.deliver(client.Event{Kind: client.PeerInterrupted, Peer: peer})
		}
	})
	reliable := s.channel(peer, stockpeer.Reliable)
	reliable.SetBufferedAmountLowThreshold(s.buffer / 2)
	reliable.OnBufferedAmountLow(func() {
		select {
		case s.drained <- struct{}{}:
		default:
		}
	})
	s.mu.Lock()
	s.states = append(s.states, s.channel(peer, stockpeer.Unreliable))
	s.mu.Unlock()
	p.deliver(client.Event{Kind: client.PeerJoined, Peer: peer})
}

func (s *stockPlayer) connection(peer client.PeerID) *webrtc.PeerConnection {
	conn := s.peer.PeerConnection(peer)
	if conn == nil {
		fail("a link ended")
	}
	return conn
}

func (s *stockPlayer) channel(peer client.PeerID, label string) *webrtc.DataChannel {
	channel := s.peer.Channel(peer, label)
	if channel == nil {
		fail("a link ended")
	}
	return channel
}

func (s *stockPlayer) id() client.PeerID { return s.peer.ID() }
func (s *stockPlayer) close()            { s.peer.Close() }

func (s *stockPlayer) send(to client.PeerID, data []byte) {
	channel := s.channel(to, stockpeer.Reliable)
	for channel.BufferedAmount() > s.buffer {
		<-s.drained
	}
	check(channel.Send(data))
}

func (s *stockPlayer) update(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, channel := range s.states {
		check(channel.Send(data))
	}
}

func (s *stockPlayer) path(to client.PeerID) client.Path {
	pair := must(s.connection(to).SCTP().Transport().ICETransport().GetSelectedCandidatePair())
	if pair.Local.Typ == webrtc.ICECandidateTypeRelay || pair.Remote.Typ == webrtc.ICECandidateTypeRelay {
		return client.Relay
	}
	return client.Direct
}
