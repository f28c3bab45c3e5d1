package gossip

import (
	"log/slog"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/roomlink/roomlink/client/gossip/internal/limit"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	// maxRPCBytes has room for a bootstrap node's whole list of subscriptions.
	maxRPCBytes = 2 << 20
	// maxQueuedRPCs bounds what waits to be written to one peer.
	maxQueuedRPCs = 4096
)

func (n *Node) startRouter() (err error) {
	params := pubsub.DefaultGossipSubParams() // Degree 6, and a heartbeat of 1 s.
	params.UnsubscribeBackoff = time.Second
	params.Connectors = 0 // They would dial the peers that other peers suggest.
	if n.carry {
		// Most of a bootstrap node's peers are outside its mesh, and have no other.
		params.GossipFactor = 1
	}
	n.pubsub, err = pubsub.NewGossipSub(n.life, n.streams,
		pubsub.WithLogger(slog.New(slog.DiscardHandler)), // It would log whole signals.
		pubsub.WithGossipSubParams(params),
		pubsub.WithFloodPublish(true),
		pubsub.WithPeerScore(n.scoring()),
		pubsub.WithMaxMessageSize(maxRPCBytes),
		pubsub.WithMaxControlMessageSize(maxRPCBytes),
		pubsub.WithPeerOutboundQueueSize(maxQueuedRPCs),
		pubsub.WithSeenMessagesTTL(wire.Freshness), // Nonces catch what comes later.
		pubsub.WithAppSpecificRpcInspector(n.inspect),
		pubsub.WithDefaultValidator(n.validate, pubsub.WithValidatorInline(true)),
		// One worker keeps messages in order, and a flood to one core.
		pubsub.WithValidateWorkers(1),
		pubsub.WithValidateQueueSize(2*limit.MaxBurst),
		pubsub.WithSubscriptionFilter(observer{n}),
		pubsub.WithRawTracer(observer{n}),
	)
	if err != nil {
		return err
	}
	return n.setSubscribed(n.root.RoomsTopic(), true)
}

// inspect sees, and may change, each RPC before pubsub does anything with it.
func (n *Node) inspect(from peer.ID, rpc *pubsub.RPC) error {
	if kept := n.streams.recall(from); kept != nil {
		rpc.Subscriptions = append(kept, rpc.Subscriptions...)
	}
	n.screen(from, rpc)
	return nil
}

// scoring counts invalid messages and nothing else: not a shared address, which
// bots have, nor a broken promise, which our own budget can cause. Scope topics
// are not scored, because pubsub never frees a topic's score parameters.
func (n *Node) scoring() (*pubsub.PeerScoreParams, *pubsub.PeerScoreThresholds) {
	rooms := &pubsub.TopicScoreParams{
		TopicWeight:                    1,
		TimeInMeshQuantum:              time.Second,
		InvalidMessageDeliveriesWeight: -1,
		InvalidMessageDeliveriesDecay:  pubsub.ScoreParameterDecay(2 * time.Minute),
	}
	params := &pubsub.PeerScoreParams{
		Topics:           map[string]*pubsub.TopicScoreParams{n.root.RoomsTopic(): rooms},
		AppSpecificScore: func(peer.ID) float64 { return 0 },
		DecayInterval:    pubsub.DefaultDecayInterval,
		DecayToZero:      pubsub.DefaultDecayToZero,
		RetainScore:      2 * time.Minute,
		SeenMsgTTL:       time.Second,
	}
	// No score is positive, so no peer's suggestions are ever accepted.
	return params, &pubsub.PeerScoreThresholds{GossipThreshold: -10, PublishThreshold: -50, GraylistThreshold: -80, AcceptPXThreshold: 1}
}

// floods reports whether to send a peer everything that it subscribes to,
// instead of keeping a mesh with it. A mesh forms on the next heartbeat, and
// holds a dozen peers, which fails a bootstrap node: it is the only path between
// its players. Flooding costs little there, because each player has few such
// links. Where all know all, as on a LAN, the mesh stays.
func (n *Node) floods(id peer.ID) bool {
	if !n.speaks(id, n.heldProtocol()) {
		return false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.carry || n.chosen(id) || !n.lan && !n.borrowed
}

// observer is told, on pubsub's own goroutines, what pubsub does.
type observer struct{ node *Node }

func (observer) CanSubscribe(string) bool { return true }

func (o observer) FilterIncomingSubscriptions(from peer.ID, changes []*pb.RPC_SubOpts) ([]*pb.RPC_SubOpts, error) {
	return o.node.subscribed(from, changes), nil
}

func (o observer) OnNewOutboundStream(id peer.ID, _ protocol.ID) { o.node.opened(id) }
func (o observer) OnClosedOutboundStream(id peer.ID)             { o.node.lost(id) }

func (o observer) SendRPCCompleted(rpc *pubsub.RPC, to peer.ID, _ time.Duration) {
	o.node.written(to, rpc.GetPublish())
}

func (observer) Join(string)                           {}
func (observer) Leave(string)                          {}
func (observer) Graft(peer.ID, string)                 {}
func (observer) Prune(peer.ID, string)                 {}
func (observer) ValidateMessage(*pubsub.Message)       {}
func (observer) DeliverMessage(*pubsub.Message)        {}
func (observer) RejectMessage(*pubsub.Message, string) {}
func (observer) DuplicateMessage(*pubsub.Message)      {}
func (observer) ThrottlePeer(peer.ID)                  {}
func (observer) RecvRPC(*pubsub.RPC)                   {}
func (observer) SendRPC(*pubsub.RPC, peer.ID)          {}
func (observer) DropRPC(*pubsub.RPC, peer.ID)          {}
func (observer) UndeliverableMessage(*pubsub.Message)  {}
