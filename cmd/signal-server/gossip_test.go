package main

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/gossip"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

// bootstrapNode runs the command until the test ends, and returns its gossip addresses.
func bootstrapNode(t *testing.T, args ...string) []string {
	t.Helper()
	stdout, writer := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer func() { _ = writer.Close() }()
		args = append(args, "--json", "--listen", "127.0.0.1:0", "--gossip-root", "/game", "--gossip-listen", ` "/ip4/127.0.0.1/tcp/0" `)
		status <- run(t.Context(), args, variables{}.get, writer, io.Discard)
	}()
	t.Cleanup(func() {
		_, _ = io.Copy(io.Discard, stdout)
		if got := <-status; got != exitDone {
			t.Errorf("exit status %d", got)
		}
	})
	var line ready
	check(t, json.UnmarshalDecode(jsontext.NewDecoder(stdout), &line))
	return line.Gossip
}

func TestGossipLinksPlayersOfTwoServers(t *testing.T) {
	first := bootstrapNode(t, "--gossip-listen", "/ip4/127.0.0.1/udp/0/quic-v1")
	second := bootstrapNode(t, "--gossip-bootstrap", first[0])
	if len(first) != 2 || len(second) != 1 {
		t.Fatalf("addresses = %v and %v, want each server's own", first, second)
	}
	player := func(bootstrap []string) *gossip.Node {
		node, err := gossip.New(gossip.Config{Bootstrap: bootstrap, Root: "/game", Network: network.Config{Loopback: true}})
		check(t, err)
		t.Cleanup(func() { check(t, node.Close()) })
		return node
	}
	topic, err := player(first).Join(wire.NewRoomID().Scope(), nil)
	check(t, err)
	check(t, topic.Announce(dialer.Announcement{Public: true}))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for rooms := range player(second).WatchRooms(ctx) {
		if len(rooms) == 1 {
			return
		}
	}
	t.Error("the room was never listed")
}

func TestGossipKeyKeepsThePeerID(t *testing.T) {
	file := filepath.Join(t.TempDir(), "gossip.pem")
	id := func(args ...string) string { return filepath.Base(bootstrapNode(t, args...)[0]) }
	if created, loaded, fresh := id("--gossip-key", file), id("--gossip-key", file), id(); created != loaded || fresh == created {
		t.Errorf("peer ids = %s, %s and without a file %s", created, loaded, fresh)
	}
}

func TestGossipIsConfinedByLoopbackListenersOnly(t *testing.T) {
	for listen, want := range map[string]bool{"/ip4/127.0.0.1/tcp/0 /ip6/::1/tcp/0/ws": true, "/ip4/127.0.0.1/tcp/0 /ip4/0.0.0.0/tcp/0": false} {
		env := &environment{}
		if got := env.gossip(gossipFlags{Listen: strings.Fields(listen)}); env.err != nil || got.node.Network.Loopback != want {
			t.Errorf("%s: %+v, %v", listen, got, env.err)
		}
	}
}

func TestGossipExitStatusAndMessage(t *testing.T) {
	const listen = "--gossip-listen /ip4/127.0.0.1/tcp/0 "
	for _, c := range []struct {
		args   string
		status int
		says   string
	}{
		{listen, exitDone, "\nGossip at /ip4/127.0.0.1/tcp/"},
		{"--gossip-listen 127.0.0.1:4001", exitUsage, "want a multiaddr"},
		{"--gossip-root /game", exitUsage, "need --gossip-listen"},
		{listen + "--gossip-root game", exitUsage, "/my-game"},
		{listen + "--gossip-bootstrap /ip4/127.0.0.1/tcp/1", exitUsage, "/p2p/<peer id>"},
		{listen + "--gossip-key " + filepath.Join(t.TempDir(), "absent", "key"), exitFailed, "absent"},
	} {
		status, output := runBriefly(t, nil, strings.Fields("--listen 127.0.0.1:0 "+c.args)...)
		if status != c.status || !strings.Contains(output, c.says) {
			t.Errorf("%s: status %d, output %q", c.args, status, output)
		}
	}
}
