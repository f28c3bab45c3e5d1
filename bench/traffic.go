//go:build unix

package main

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/roomlink/roomlink/client"
)

// stream is a run of numbered reliable messages from one player to another. The
// receiver checks every byte, and the order.
type stream struct {
	from           *player
	to             client.PeerID
	outgoing, want []byte

	sent     uint64
	received atomic.Uint64
	awaited  atomic.Uint64
	caughtUp chan time.Time
}

// newStream leaves it to the caller to pass the receiver's messages to receive.
func newStream(from, to *player, messageBytes int) *stream {
	s := &stream{from: from, to: to.id(), want: make([]byte, messageBytes), caughtUp: make(chan time.Time, 1)}
	_, _ = rand.Read(s.want)
	s.outgoing = bytes.Clone(s.want)
	return s
}

// openStream links two players, and has the joiner send to the host.
func openStream(v *venue, messageBytes int) *stream {
	players := v.gather(2)
	s := newStream(players[1], players[0], messageBytes)
	players[0].onMessage(s.receive)
	return s
}

// stamp puts as much of n at the start of message as fits.
func stamp(message []byte, n uint64) {
	var number [8]byte
	binary.LittleEndian.PutUint64(number[:], n)
	copy(message, number[:])
}

func (s *stream) receive(event client.Event) {
	n := s.received.Load()
	if stamp(s.want, n); !bytes.Equal(event.Data, s.want) {
		fail("message %d came damaged or out of order", n)
	}
	if s.received.Add(1) == s.awaited.Load() {
		s.caughtUp <- time.Now()
	}
}

func (s *stream) send() {
	stamp(s.outgoing, s.sent)
	s.sent++
	s.from.send(s.to, s.outgoing)
}

// transfer sends count messages, and returns how long it took until the last had arrived.
func (s *stream) transfer(count int) time.Duration {
	s.awaited.Store(s.sent + uint64(count)) //nolint:gosec // Counts are positive.
	began := time.Now()
	for range count {
		s.send()
	}
	return (<-s.caughtUp).Sub(began)
}

// flood sends for a while, and returns the messages a second up to the last one's arrival.
func (s *stream) flood(span time.Duration) float64 {
	began, first := time.Now(), s.sent
	for time.Since(began) < span {
		for range 64 {
			s.send()
		}
	}
	s.transfer(1)
	return float64(s.sent-first) / time.Since(began).Seconds()
}
