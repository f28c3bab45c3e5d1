package gossip

import (
	"context"
	"errors"
	"slices"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/roomlink/roomlink/client/gossip/internal/limit"
	"github.com/roomlink/roomlink/internal/wire"
)

// maxFramingBytes bounds what pubsub adds to a message: source, topic, signature.
const maxFramingBytes = 512

// screen makes the two cheapest checks, size and budget. They cannot wait for
// validate: by then pubsub has queued the message, checked a signature of its
// own and remembered the id. What fails here costs its sender no score, and may
// still arrive through another peer.
func (n *Node) screen(from peer.ID, rpc *pubsub.RPC) {
	rooms, now := n.root.RoomsTopic(), time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	rpc.Publish = slices.DeleteFunc(rpc.Publish, func(m *pb.Message) bool {
		size := len(m.GetData())
		framing := len(m.GetFrom()) + len(m.GetSeqno()) + len(m.GetTopic()) + len(m.GetSignature()) + len(m.GetKey()) + len(m.ProtoReflect().GetUnknown())
		class := limit.Class{Signal: m.GetTopic() != rooms, Relayed: peer.ID(m.GetFrom()) != from}
		return size > wire.MaxGossipBytes || framing > maxFramingBytes || !n.budget.Allow(string(from), class, size, now)
	})
}

// validate makes the other checks, and delivers what passes. Only that is relayed.
func (n *Node) validate(_ context.Context, from peer.ID, m *pubsub.Message) pubsub.ValidationResult {
	if from == n.host.ID() {
		return pubsub.ValidationAccept
	}
	message, err := n.root.Decode(m.GetTopic(), m.GetData())
	if err == nil {
		err = message.Verify(wire.SourceOf(m.From), n.now())
	}
	if err == nil {
		err = n.deliver(message, m.GetData())
	}
	if err == nil {
		return pubsub.ValidationAccept
	}
	n.log.Debug("gossip dropped a message", "from", from, "error", err)
	// An honest neighbour may differ from us on the time, on rates and on the
	// edges of the schema, so what it only passed on is not held against it.
	forged := errors.Is(err, wire.ErrBadSignature) || errors.Is(err, wire.ErrWrongSource)
	if forged || errors.Is(err, wire.ErrMalformed) && m.GetFrom() == from {
		return pubsub.ValidationReject
	}
	return pubsub.ValidationIgnore
}

func (n *Node) deliver(message wire.Gossip, raw []byte) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.sources.Admit(message.Signer, message.Nonce, time.Now()); err != nil {
		return err
	}
	switch payload := message.Payload.(type) {
	case wire.Signal:
		if t := n.topics[payload.Scope]; t != nil && payload.Target == n.key.ID() {
			t.accept(&payload)
		}
	case wire.RoomPayload:
		if n.table.Apply(message, raw, n.now()) {
			n.roomChanged(payload.RoomID())
		}
	}
	return nil
}

func (n *Node) roomChanged(room wire.RoomID) {
	if t := n.topics[room.Scope()]; t != nil {
		t.update()
	}
	n.notify()
}
