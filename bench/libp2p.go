//go:build unix

package main

import (
	"context"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/host"
	p2pnet "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	libp2pwebrtc "github.com/libp2p/go-libp2p/p2p/transport/webrtc"
	"github.com/libp2p/go-msgio"

	"github.com/roomlink/roomlink/client"
)

const (
	goLibp2p side = "go-libp2p"

	libp2pProtocol = "/bench/1"
)

// libp2pPlayer is a host with the WebRTC Direct transport alone, and one stream of
// length-prefixed messages to each peer. A newcomer dials everyone before it.
type libp2pPlayer struct {
	host    host.Host
	writers sync.Map // client.PeerID to msgio.Writer
}

// libp2pListeners guards every venue's listeners.
var libp2pListeners sync.Mutex

func enterLibp2p(v *venue, p *player) library {
	l := &libp2pPlayer{host: must(libp2p.New(
		libp2p.Transport(libp2pwebrtc.New), libp2p.ListenAddrStrings("/ip4/127.0.0.1/udp/0/webrtc-direct"),
		libp2p.ResourceManager(&p2pnet.NullResourceManager{}), libp2p.ConnectionManager(connmgr.NullConnMgr{}),
		libp2p.DisableRelay(), libp2p.DisableMetrics(), libp2p.Ping(false),
	))}
	l.host.SetStreamHandler(libp2pProtocol, func(stream p2pnet.Stream) { l.adopt(stream, p) })
	libp2pListeners.Lock()
	earlier := slices.Clone(v.listeners)
	v.listeners = append(v.listeners, *host.InfoFromHost(l.host))
	libp2pListeners.Unlock()
	for _, other := range earlier {
		check(l.host.Connect(context.Background(), other))
		l.adopt(must(l.host.NewStream(context.Background(), other.ID, libp2pProtocol)), p)
	}
	return l
}

func asPeerID(id peer.ID) client.PeerID { return client.PeerID(id.String()) }

func (l *libp2pPlayer) adopt(stream p2pnet.Stream, p *player) {
	from := asPeerID(stream.Conn().RemotePeer())
	l.writers.Store(from, msgio.NewVarintWriter(stream))
	go func() {
		p.deliver(client.Event{Kind: client.PeerJoined, Peer: from})
		for reader := msgio.NewVarintReader(stream); ; {
			p.deliver(client.Event{Kind: client.Message, Peer: from, Channel: client.Reliable, Data: must(reader.ReadMsg())})
		}
	}()
}

func (l *libp2pPlayer) id() client.PeerID { return asPeerID(l.host.ID()) }
func (l *libp2pPlayer) update([]byte)     { fail("%s has no unreliable delivery", goLibp2p) }
func (l *libp2pPlayer) close()            { check(l.host.Close()) }

// path is always direct, since the host has no relay transport.
func (l *libp2pPlayer) path(client.PeerID) client.Path { return client.Direct }

func (l *libp2pPlayer) send(to client.PeerID, data []byte) {
	writer, _ := l.writers.Load(to)
	check(writer.(msgio.Writer).WriteMsg(data))
}
