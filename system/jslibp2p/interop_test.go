//go:build system

package jslibp2p

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"reflect"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/gossip"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/network"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const root = "/open4wd/zdpuAoN3tJ1bhhd2gmvg5Hh6rY5hvy4TvTrZJJGFMUmjKh795"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type object = map[string]any

// report is a line of peer.js's output.
type report struct {
	Event, Topic string
	Signer       identity.PeerID
	Verified     bool
	Payload      object
}

// startPeer runs peer.js, and returns a call that reads its next report.
func startPeer(ctx context.Context, t *testing.T, bootstrap string, room session.RoomID) func() report {
	t.Helper()
	if _, err := os.Stat("node_modules"); err != nil {
		t.Fatalf("%v: run npm ci --prefix system/jslibp2p", err)
	}
	cmd := exec.CommandContext(ctx, "node", "peer.js", bootstrap, root, string(room))
	cmd.Stderr = t.Output()
	stdin, err := cmd.StdinPipe()
	check(t, err)
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	})
	lines := json.NewDecoder(stdout)
	return func() (next report) {
		t.Helper()
		check(t, lines.Decode(&next))
		return next
	}
}

func startNode(t *testing.T, config gossip.Config) *gossip.Node {
	t.Helper()
	config.Root, config.Network = root, network.Config{Loopback: true}
	node, err := gossip.New(config)
	check(t, err)
	t.Cleanup(func() { check(t, node.Close()) })
	return node
}

func receive[T any](ctx context.Context, t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-ctx.Done():
		t.Fatalf("no %T arrived", value)
	}
	return value
}

// A Go player and a JavaScript host meet through a Go bootstrap node.
func TestAnnouncementsAndSignalsCrossBothWays(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	hub := startNode(t, gossip.Config{Carry: true, Listen: []string{"/ip4/127.0.0.1/tcp/0/ws"}})
	node, room := startNode(t, gossip.Config{Bootstrap: hub.Addrs()}), session.NewRoomID()
	self := node.Key().ID()
	topic, err := node.Join(room.Scope(), nil)
	check(t, err)
	signaling, err := session.New(session.Config{Key: node.Key(), Scope: room.Scope()})
	check(t, err)
	defer func() { check(t, signaling.Close()) }()
	check(t, signaling.Attach(topic))

	next := startPeer(ctx, t, hub.Addrs()[0], room)
	host := next().Signer
	expect := func(topic string, payload object) {
		t.Helper()
		if got, want := next(), (report{"message", root + topic, self, true, payload}); !reflect.DeepEqual(got, want) {
			t.Fatalf("JavaScript got %+v, want %+v", got, want)
		}
	}
	want := dialer.Announcement{
		Room: room, Host: host, GossipSignaling: true, GameVersion: "1.0.0", Track: "js-track",
		Players: 1, MaxPlayers: 8, Public: true, QuickMatch: true, State: dialer.Waiting, Rating: 25000,
	}
	if got := receive(ctx, t, topic.Announcements()); got != want {
		t.Fatalf("Go got %+v, want %+v", got, want)
	}

	ownRoom := session.NewRoomID()
	own, err := node.Join(ownRoom.Scope(), nil)
	check(t, err)
	check(t, own.Announce(dialer.Announcement{Endpoint: "wss://signal.test/ws", GameVersion: "版", Players: 2, MaxPlayers: 64, InviteOnly: true}))
	expect("/rooms/v1", object{
		"type": "room-announce", "roomId": string(ownRoom), "hostPeerId": string(self), "signalingEndpoint": "wss://signal.test/ws",
		"gossipSignaling": false, "clientVersion": "版", "trackId": "-", "playerCount": 2.0, "maxPlayers": 8.0, "visibility": "private",
		"quickMatchEnabled": false, "participantPasswordRequired": true, "state": "waiting", "ratingAnchorX1000": 0.0, "startsAt": 0.0, "ttl": 120000.0,
	})
	check(t, own.Close())
	expect("/rooms/v1", object{"type": "room-close", "roomId": string(ownRoom), "reason": "host-left"})
	check(t, topic.Attend(host))
	expect("/rooms/v1", object{"type": "room-presence", "roomId": string(room), "peerId": string(self), "hostPeerId": string(host), "ttl": 120000.0})

	send := func(message session.Message, asObject object) {
		t.Helper()
		check(t, signaling.Send(host, message))
		expect("/signaling/v1/"+string(room.Scope()), object{"type": "signal-v1", "scope": string(room.Scope()), "target": string(host), "message": asObject})
	}
	send(session.Message{Type: session.Offer, SDP: "v=0\r\n"}, object{"type": "sdp-offer", "sdp": "v=0\r\n"})
	send(session.Message{Type: session.Candidate, Candidate: session.ICECandidate{Candidate: "from go", SDPMid: new("0")}},
		object{"type": "ice-candidate", "candidate": object{"candidate": "from go", "sdpMid": "0", "sdpMLineIndex": nil, "usernameFragment": nil}})
	for _, want := range []session.Message{
		{Type: session.Answer, SDP: "answer to v=0\r\n"},
		{Type: session.Candidate, Candidate: session.ICECandidate{Candidate: "from js"}},
	} {
		if got := receive(ctx, t, signaling.Events()); got.Peer != host || got.Message != want {
			t.Fatalf("Go got %+v, want %+v", got, want)
		}
	}

	check(t, topic.Close())
	expect("/rooms/v1", object{"type": "room-presence-left", "roomId": string(room), "peerId": string(self), "hostPeerId": string(host)})
	for rooms := range node.WatchRooms(ctx) {
		if len(rooms) == 0 {
			return
		}
	}
	t.Error("JavaScript's close never took its room off the list")
}
