//go:build system

package browser

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/system/browser/puppet"
)

// player is a puppet on the desk, or in a tab.
type player struct {
	lab      *lab
	id       client.PeerID
	settings puppet.Settings
	tab      *tab // nil on the desk
	try      func(puppet.Command) puppet.Reply
}

func on(servers ...string) puppet.Settings { return puppet.Settings{Servers: servers} }

func (l *lab) newPlayer(settings puppet.Settings) *player {
	l.players++
	settings.Seed = l.players
	return &player{lab: l, id: puppet.Key(settings.Seed).ID(), settings: settings}
}

func (l *lab) native(settings puppet.Settings) *player {
	p := l.newPlayer(settings)
	p.try = (&puppet.Puppet{Network: network.Config{TLS: l.trust()}}).Do
	l.t.Cleanup(func() { p.try(puppet.Command{Op: puppet.Close}) })
	p.start()
	return p
}

// wasm starts a player on the secure page.
func (m *laptop) wasm(settings puppet.Settings, options ...chromedp.ContextOption) *player {
	return m.open(m.lab.secure.URL, options...).player(settings)
}

func (page *tab) player(settings puppet.Settings) *player {
	p := page.lab.newPlayer(settings)
	p.tab, p.try = page, func(command puppet.Command) (reply puppet.Reply) {
		call := fmt.Sprintf("started.then(() => new Promise(reply => puppet(JSON.stringify(%s), reply)))", must(json.Marshal(command)))
		check(json.Unmarshal([]byte(eval[string](page, call)), &reply))
		return reply
	}
	p.start()
	return p
}

// of starts a player of a kind. A browser is on the laptop of this index.
func (l *lab) of(kind string, laptop int, settings puppet.Settings) *player {
	if kind == "native" {
		return l.native(settings)
	}
	return l.laptops[laptop].wasm(settings)
}

func (p *player) start() { p.do(puppet.Command{Op: puppet.Start, Settings: p.settings}) }

func (p *player) do(command puppet.Command) puppet.Reply {
	p.lab.t.Helper()
	reply := p.try(command)
	if reply.Err != "" {
		p.lab.t.Fatalf("player %d: %s: %s", p.settings.Seed, command.Op, reply.Err)
	}
	return reply
}

// fails expects command to end with the named error, and with words in its text.
func (p *player) fails(command puppet.Command, name, words string) string {
	p.lab.t.Helper()
	reply := p.try(command)
	if !slices.Contains(reply.Is, name) || !strings.Contains(reply.Err, words) {
		p.lab.t.Errorf("%s: error = %q, matching %v; want %s and %q", command.Op, reply.Err, reply.Is, name, words)
	}
	return reply.Err
}

func (p *player) host(open bool) (invite string) {
	p.lab.t.Helper()
	return p.do(puppet.Command{Op: puppet.Host, Open: open}).Invite
}

// join enters a room, and waits until p is linked with each of its members.
func (p *player) join(invite string, members ...*player) time.Duration {
	p.lab.t.Helper()
	took := p.do(puppet.Command{Op: puppet.Join, Invite: invite}).Took
	for _, member := range members {
		p.expect(puppet.Event{Kind: client.PeerJoined})
		member.expect(puppet.Event{Kind: client.PeerJoined, Peer: p.id})
	}
	return took
}

// expect reads the next event, which must be want. Its peer counts only if set.
// Interruptions are passed over unless wanted, since a busy machine causes them.
func (p *player) expect(want puppet.Event) {
	p.lab.t.Helper()
	for {
		got := p.do(puppet.Command{Op: puppet.Next}).Event
		if want.Peer == "" {
			got.Peer = ""
		}
		switch {
		case got == want:
			return
		case !slices.Contains([]client.EventKind{client.PeerInterrupted, client.PeerResumed, client.SignalingOffline, client.SignalingOnline}, got.Kind):
			p.lab.t.Fatalf("player %d: event = %+v, want %+v", p.settings.Seed, got, want)
		}
	}
}

func (p *player) peer(id client.PeerID) puppet.Peer {
	p.lab.t.Helper()
	peers := p.do(puppet.Command{Op: puppet.Peers}).Peers
	i := slices.IndexFunc(peers, func(peer puppet.Peer) bool { return peer.ID == id })
	if i < 0 {
		p.lab.t.Fatalf("player %d has no link with %s", p.settings.Seed, id)
	}
	return peers[i]
}

func message(from client.PeerID, channel client.Channel, data []byte) puppet.Event {
	return puppet.Event{Kind: client.Message, Peer: from, Channel: channel, Size: len(data), Sum: crc32.ChecksumIEEE(data)}
}

func (p *player) send(channel client.Channel, sizes ...int) {
	p.lab.t.Helper()
	p.do(puppet.Command{Op: puppet.Send, Channel: channel, Sizes: sizes})
}

func (p *player) receive(from *player, channel client.Channel, sizes ...int) {
	p.lab.t.Helper()
	for _, size := range sizes {
		p.expect(message(from.id, channel, puppet.Payload(size)))
	}
}

// talk has each player in turn send reliable messages, and every other receive them.
func talk(sizes []int, players ...*player) {
	players[0].lab.t.Helper()
	for _, from := range players {
		from.send(client.Reliable, sizes...)
		for _, to := range players {
			if to != from {
				to.receive(from, client.Reliable, sizes...)
			}
		}
	}
}

// whisper sends an unreliable message until one arrives. Copies may be left unread.
func (p *player) whisper(to *player, size int) {
	p.lab.t.Helper()
	p.lab.eventually("an unreliable message arrives", func() bool {
		p.send(client.Unreliable, size)
		return to.try(puppet.Command{Op: puppet.Next, Timeout: time.Second}).Event == message(p.id, client.Unreliable, puppet.Payload(size))
	})
}
