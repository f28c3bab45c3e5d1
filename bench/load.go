//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	stepDone        = "done"
	signalsInFlight = 64
)

// load is a server's clients. Peers and RoomSize are even, and Peers is at least
// twice signalsInFlight.
type load struct {
	URL                      string
	Peers, RoomSize, Signals int
}

type loadPeer struct {
	key   *identity.Key
	scope wire.Scope
	conn  *websocket.Conn
}

// run registers at the first line of input, relays at the second, and returns
// when the input ends.
func (l load) run() {
	orders := bufio.NewScanner(os.Stdin)
	if !orders.Scan() {
		return
	}
	peers := l.register()
	relay := l.prepareRelay(peers)
	fmt.Println(stepDone)
	for orders.Scan() {
		relay()
		fmt.Println(stepDone)
	}
}

// register fills one room after another, and reads all that this makes the server send.
func (l load) register() []loadPeer {
	peers := make([]loadPeer, l.Peers)
	var scope wire.Scope
	for i := range peers {
		earlier := peers[i-i%l.RoomSize : i]
		if len(earlier) == 0 {
			scope = wire.NewRoomID().Scope()
		}
		conn, _, err := websocket.Dial(context.Background(), l.URL+"/ws?room="+string(scope), nil) //nolint:bodyclose // Dial owns the body.
		p := loadPeer{identity.Generate(), scope, must(conn, err)}
		proof := wire.SignProof(p.key, string(scope), time.Now(), wire.NewNonce())
		p.write(must(wire.EncodeFrame(wire.Register{Sender: p.key.ID(), PeerID: p.key.ID(), Proof: &proof})))
		if roster := readFrame[wire.RoomState](p); len(roster.Peers) != len(earlier)+1 {
			fail("a roster has %d peers, want %d", len(roster.Peers), len(earlier)+1)
		}
		for _, member := range earlier {
			readFrame[wire.PeerJoined](member)
		}
		peers[i] = p
	}
	return peers
}

// prepareRelay signs offers from every other peer to its neighbour, in turn.
func (l load) prepareRelay(peers []loadPeer) (relay func()) {
	offer := wire.Message{Type: wire.Offer, SDP: strings.Repeat("a=attribute:of a description of usual length 000\r\n", 10)}
	pair := func(i int) (from, to loadPeer) { return peers[2*i%len(peers)], peers[2*i%len(peers)+1] }
	frames, nonces := make([][]byte, l.Signals), make([]wire.Nonce, l.Signals)
	for i := range frames {
		from, to := pair(i)
		nonces[i] = wire.NewNonce()
		frames[i] = must(wire.EncodeFrame(must(wire.SignSignal(from.key, from.scope, to.key.ID(), offer, time.Now(), nonces[i]))))
	}
	return func() {
		for i := range l.Signals + signalsInFlight {
			if due := i - signalsInFlight; due >= 0 {
				_, to := pair(due)
				if got := readFrame[wire.Signal](to); got.Nonce != nonces[due] || got.Message.SDP != offer.SDP {
					fail("signal %d came damaged or out of order", due)
				}
			}
			if i < l.Signals {
				from, _ := pair(i)
				from.write(frames[i])
			}
		}
	}
}

func (p loadPeer) write(data []byte) {
	check(p.conn.Write(context.Background(), websocket.MessageText, data))
}

func readFrame[T wire.Frame](p loadPeer) T {
	_, data, err := p.conn.Read(context.Background())
	frame, ok := must(wire.ParseFrame(must(data, err))).(T)
	if !ok {
		fail("got %.200s, want a %T", data, frame)
	}
	return frame
}
