package gossip

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	p2pnet "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-msgio"

	"github.com/roomlink/roomlink/client/gossip/internal/roomtable"
	"github.com/roomlink/roomlink/internal/wire"
)

// Signaling v1 has no query, so a newcomer would wait up to 30 s for a repeat.
// Instead, it opens a stream and sends a room id, or "*" for every room. The
// answer is the other node's time, as 8 big-endian bytes of Unix milliseconds,
// then the signed announcements that it holds, as they were published, and then
// the end of the stream. The query and each announcement have a varint length.
const (
	everyRoom     = "*"
	maxQueryBytes = 64
	queryTimeout  = 20 * time.Second
	// A neighbour's queries are paced, and the whole table counts as many.
	queriesPerSecond = 4
	queryBurst       = 4 * maxScopes
	everyRoomCost    = maxScopes
)

func (n *Node) heldProtocol() protocol.ID { return protocol.ID(n.root + "/held/v1") }

// carrierProtocol is the same exchange. Offering it marks a bootstrap node.
func (n *Node) carrierProtocol() protocol.ID { return protocol.ID(n.root + "/carrier/v1") }

func (n *Node) serveHeld() {
	if n.carry {
		n.streams.register(n.carrierProtocol(), n.serve)
	}
	n.streams.register(n.heldProtocol(), n.serve)
}

func (n *Node) serve(stream p2pnet.Stream) {
	defer n.bound(stream)()
	if err := n.answer(stream); err != nil {
		_ = stream.Reset()
		return
	}
	_ = stream.Close()
}

// bound gives an exchange its deadline, and ends it with the node.
func (n *Node) bound(stream p2pnet.Stream) (release func() bool) {
	_ = stream.SetDeadline(time.Now().Add(queryTimeout))
	return context.AfterFunc(n.life, func() { _ = stream.Reset() })
}

func (n *Node) answer(stream p2pnet.Stream) error {
	query, err := msgio.NewVarintReaderSize(stream, maxQueryBytes).ReadMsg()
	if err != nil {
		return err
	}
	// A query can overtake its sender's subscription. An announcement that came in
	// between would be neither in the answer nor forwarded.
	asker := stream.Conn().RemotePeer()
	ctx, cancel := context.WithTimeout(n.life, settle)
	defer cancel()
	_ = n.await(ctx, func() bool { return n.neighbour(asker).online() })
	held, err := n.held(asker, wire.RoomID(query))
	if err != nil {
		return err
	}
	return writeAnswer(stream, n.now(), held)
}

func writeAnswer(to io.Writer, now time.Time, held [][]byte) error {
	buffered := bufio.NewWriter(to)
	if err := binary.Write(buffered, binary.BigEndian, now.UnixMilli()); err != nil {
		return err
	}
	frames := msgio.NewVarintWriter(buffered)
	for _, raw := range held {
		if err := frames.WriteMsg(raw); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

func (n *Node) held(asker peer.ID, room wire.RoomID) ([][]byte, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	entries, cost := n.table.Room(room, n.now()), 1
	if room == everyRoom {
		entries, cost = n.table.All(n.now()), everyRoomCost
	}
	if !n.neighbour(asker).queries.AllowN(time.Now(), cost) {
		return nil, errors.New("too many queries")
	}
	var held [][]byte
	for entry := range entries {
		if entry.Raw != nil {
			held = append(held, entry.Raw)
		}
	}
	return held, nil
}

// ask reads up to most announcements from a neighbour into the table.
func (n *Node) ask(id peer.ID, room wire.RoomID, most int) error {
	ctx, cancel := context.WithTimeout(n.life, queryTimeout)
	defer cancel()
	stream, err := n.host.NewStream(existing(ctx), id, n.heldProtocol())
	if err != nil {
		return err
	}
	defer func() { _ = stream.Reset() }()
	defer n.bound(stream)()
	err = msgio.NewVarintWriter(stream).WriteMsg([]byte(room))
	if err == nil {
		err = n.readAnswer(id, stream, most)
	}
	if err == nil || errors.Is(err, io.EOF) {
		return nil
	}
	n.log.Debug("gossip got no announcements from a peer", "peer", id, "error", err)
	return err
}

// readAnswer returns io.EOF for an answer with fewer than most announcements.
func (n *Node) readAnswer(from peer.ID, answer io.Reader, most int) error {
	var clock int64
	if err := binary.Read(answer, binary.BigEndian, &clock); err != nil {
		return err
	}
	n.mu.Lock()
	if nb := n.neighbours[from]; nb != nil {
		nb.clock, nb.clockRead = time.UnixMilli(clock), time.Now()
	}
	n.mu.Unlock()
	frames := msgio.NewVarintReaderSize(bufio.NewReader(answer), roomtable.MaxRawBytes)
	for range most {
		raw, err := frames.ReadMsg()
		if err != nil {
			return err
		}
		if err := n.restore(raw); err != nil {
			return err
		}
	}
	return nil
}

// restore trusts the neighbour with nothing: the host's signature decides.
func (n *Node) restore(raw []byte) error {
	message, err := n.root.Decode(n.root.RoomsTopic(), raw)
	if err != nil {
		return err
	}
	n.mu.Lock()
	lacks := n.table.Lacks(message, n.now())
	n.mu.Unlock()
	if !lacks {
		return nil
	}
	if err := message.VerifySignature(); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if announce, ok := message.Payload.(wire.RoomAnnounce); ok && n.table.Restore(message, raw, n.now()) {
		n.roomChanged(announce.Room)
	}
	return nil
}
