//go:build linux

package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/roomlink/roomlink/client"
)

const headerBytes = 16

// stream is one direction of one link. Its reliable messages count from 1.
type stream struct {
	From, To client.PeerID
	// ID is the sender's random choice. The receiver learns it from the first message.
	ID    uint64
	Count uint64
}

// message makes size and content a function of the header, so that the receiver
// can make the same message and compare.
func (s stream) message(channel client.Channel, number uint64) []byte {
	source := rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, s.From, s.To, channel, s.ID, number)))
	random, most := rand.New(source), 200
	if draw := random.IntN(200); channel == client.Reliable && draw == 0 {
		most = 256 << 10
	} else if channel == client.Reliable && draw < 20 {
		most = 8 << 10
	}
	data := make([]byte, headerBytes+random.IntN(most))
	binary.BigEndian.PutUint64(data, s.ID)
	binary.BigEndian.PutUint64(data[8:], number)
	_, _ = source.Read(data[headerBytes:]) // It never fails.
	return data
}

// hear takes a message, and returns what is wrong with it, if anything.
func (s *stream) hear(channel client.Channel, data []byte) (fault string) {
	if len(data) < headerBytes {
		return "a message is damaged"
	}
	id, number := binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[8:])
	if s.ID == 0 {
		s.ID = id
	}
	switch {
	case !bytes.Equal(data, s.message(channel, number)):
		return "a message is damaged"
	case channel != client.Reliable:
		return ""
	case number <= s.Count:
		return "a reliable message came twice or late"
	case number > s.Count+1:
		fault = "a reliable message was skipped"
	}
	s.Count = number
	return fault
}

// link is what one player saw of one peer, from PeerJoined to PeerLeft.
type link struct {
	Sent, Heard  stream
	Began, Ended time.Time
	Cause        client.Cause
}

// Journal is what a process has seen since it was last asked.
type Journal struct {
	Links []link
	// Counts are for the reader to judge. Any of Faults fails the run.
	Counts, Faults map[string]int
}

func newJournal() *Journal { return &Journal{Counts: map[string]int{}, Faults: map[string]int{}} }

// witness holds one stay's events against the promise.
type witness struct {
	self  client.PeerID
	links map[client.PeerID]*link
}

func (w *witness) see(event client.Event, j *Journal) {
	l := w.links[event.Peer]
	switch event.Kind {
	case client.PeerJoined:
		if l != nil {
			j.Faults["PeerJoined came twice"]++
		}
		w.links[event.Peer] = &link{
			Sent:  stream{From: w.self, To: event.Peer, ID: rand.Uint64() | 1},
			Heard: stream{From: event.Peer, To: w.self},
			Began: event.At,
		}
	case client.Message:
		if l == nil {
			j.Faults["a message came outside PeerJoined and PeerLeft"]++
		} else if fault := l.Heard.hear(event.Channel, event.Data); fault != "" {
			j.Faults[fault]++
		}
		if event.Channel == client.Reliable {
			j.Counts["messages heard: reliable"]++
		} else {
			j.Counts["messages heard: unreliable"]++
		}
	case client.PeerLeft:
		if l == nil {
			j.Faults["PeerLeft came without PeerJoined"]++
			return
		}
		l.Ended, l.Cause = event.At, event.Cause
		j.Links = append(j.Links, *l)
		delete(w.links, event.Peer)
		j.Counts["PeerLeft: "+string(event.Cause)]++
		if event.Cause == client.Misbehaved {
			j.Faults[fmt.Sprint("a peer misbehaved: ", event.Err)]++
		}
	case client.RoomClosed:
		if len(w.links) > 0 {
			j.Faults["the room closed without a PeerLeft"]++
		}
	default:
		j.Counts["event: "+string(event.Kind)]++
	}
}
