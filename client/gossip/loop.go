package gossip

import (
	"errors"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"

	"github.com/roomlink/roomlink/client/gossip/internal/outbox"
	"github.com/roomlink/roomlink/internal/wire"
)

// tick paces repeats and expiry. Nothing that a join waits for depends on it.
const tick = time.Second

// subscription is a topic that pubsub validates and forwards. Nothing reads
// from it, because the validator delivers.
type subscription struct {
	*pubsub.Topic
	cancel pubsub.RelayCancelFunc
}

func (n *Node) run() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-n.life.Done():
			return
		case <-n.wakeup:
		case <-ticker.C:
			n.sweep()
		}
		n.step()
	}
}

func (n *Node) sweep() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.table.Sweep(n.now())
	n.sweepNeighbours()
	n.sweepKeepers()
	n.scopes.expire(time.Now())
	for _, t := range n.topics {
		t.update()
	}
	n.notify()
}

// outgoing is a message that is ready for pubsub.
type outgoing struct {
	topic string
	data  []byte
}

// step decides under mu what pubsub should do, and then has it done.
func (n *Node) step() {
	n.publishing.Lock()
	defer n.publishing.Unlock()

	n.mu.Lock()
	n.catchUp()
	for _, t := range n.topics {
		t.resendToNewcomers()
	}
	scopes := n.scopes.changes()
	var messages []outgoing
	for _, item := range n.outbox.Take(time.Now(), n.online > 0, n.heard) {
		messages = append(messages, n.prepare(item))
	}
	n.mu.Unlock()

	for scope, wanted := range scopes {
		n.report(n.setSubscribed(n.root.ScopeTopic(scope), wanted))
	}
	for _, message := range messages {
		if joined, ok := n.joined[message.topic]; ok && message.data != nil {
			n.report(joined.Publish(n.life, message.data))
		}
	}
}

func (n *Node) report(err error) {
	if err != nil && n.life.Err() == nil {
		n.log.Warn("gossip failed to subscribe or publish", "error", err)
	}
}

func (n *Node) prepare(item outbox.Item) outgoing {
	message := outgoing{n.root.ScopeTopic(item.Scope), item.Signal}
	if item.Room != nil {
		data, err := n.sign(item.Room)
		n.report(err)
		message = outgoing{n.root.RoomsTopic(), data}
	}
	for _, nb := range n.neighbours {
		if item.Room != nil && nb.online() || nb.hears(item.Scope) {
			nb.owed = message.data
		}
	}
	n.published = time.Now()
	return message
}

// sign encodes a payload of ours and enters it in our own table. No two get the
// same timestamp, since that is how receivers order a close and a reopening.
func (n *Node) sign(payload wire.RoomPayload) ([]byte, error) {
	now := n.now()
	if now.UnixMilli() > n.stamp || now.Add(wire.Freshness).UnixMilli() < n.stamp {
		n.stamp = now.UnixMilli()
	} else {
		n.stamp++
	}
	data, err := n.root.EncodeRoom(n.key, payload, time.UnixMilli(n.stamp), wire.NewNonce())
	if err != nil {
		return nil, err
	}
	if n.table.Apply(wire.Gossip{Signer: n.key.ID(), Timestamp: n.stamp, Payload: payload}, data, now) {
		n.roomChanged(payload.RoomID())
	}
	return data, nil
}

func (n *Node) setSubscribed(name string, wanted bool) error {
	joined, subscribed := n.joined[name]
	if wanted == subscribed {
		return nil
	}
	if subscribed {
		delete(n.joined, name)
		joined.cancel()
		return joined.Close()
	}
	handle, err := n.pubsub.Join(name)
	if err != nil {
		return err
	}
	cancel, err := handle.Relay()
	if err != nil {
		return errors.Join(err, handle.Close())
	}
	n.joined[name] = subscription{handle, cancel}
	return nil
}
