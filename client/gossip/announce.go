package gossip

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

var errNoRoom = errors.New("gossip: only a room's scope has announcements and presence")

func (t *topic) Announcements() <-chan dialer.Announcement { return t.announcements }

func (t *topic) Announced(host identity.PeerID) (dialer.Announcement, bool) {
	t.node.mu.Lock()
	defer t.node.mu.Unlock()
	for entry := range t.node.table.Room(t.room, t.node.now()) {
		if entry.Host == host && entry.State != string(dialer.Closed) {
			return fromWire(entry.RoomAnnounce), true
		}
	}
	return dialer.Announcement{}, false
}

// update tells the reader what has changed in the table.
func (t *topic) update() {
	n, now := t.node, t.node.now()
	told := map[identity.PeerID]int64{}
	for entry := range n.table.Room(t.room, now) {
		if entry.Signed != t.told[entry.Host] {
			n.outbox.Heard(t.scope, entry.Host)
			select {
			case t.announcements <- fromWire(entry.RoomAnnounce):
			default:
				continue // The next tick offers the latest value again.
			}
		}
		told[entry.Host] = entry.Signed
	}
	t.told = told
	if t.announcing {
		t.tellRoster(now)
	}
}

// tellRoster queues a host's roster if it has changed, if need be in place of the oldest.
func (t *topic) tellRoster(now time.Time) {
	self := t.node.key.ID()
	roster := t.node.table.Peers(t.room, self, now)
	if roster == nil {
		roster = []identity.PeerID{self} // Our own lease ran out while we had no peer.
	}
	for !slices.Equal(roster, t.roster) {
		select {
		case t.rosters <- slices.Clone(roster):
			t.roster = roster
		default:
			select {
			case <-t.rosters:
			default:
			}
		}
	}
}

func (t *topic) Announce(announcement dialer.Announcement) error {
	n := t.node
	if t.room == "" {
		return errNoRoom
	}
	announcement.Room, announcement.Host = t.room, n.key.ID()
	payload := toWire(announcement, n.root)
	return t.change(func() error {
		// Signing it now checks it, and lets neighbours ask for it before it is published.
		if _, err := n.sign(payload); err != nil {
			return fmt.Errorf("gossip: announcement: %w", err)
		}
		t.announcing = true
		t.update()
		n.outbox.Announce(payload)
		return nil
	})
}

func (t *topic) Attend(host identity.PeerID) error {
	if t.room == "" {
		return errNoRoom
	}
	if _, err := identity.ParsePeerID(string(host)); err != nil {
		return err
	}
	presence := wire.RoomPresence{Room: t.room, Peer: t.node.key.ID(), Host: host, TTL: wire.GossipTTL.Milliseconds()}
	return t.change(func() error { return t.node.outbox.Attend(presence) })
}

// blank stands for an empty version or track, which the protocol forbids. Text
// that is nothing but dashes gains one, so every value comes back as it was.
const blank = "-"

func padded(text string) string {
	if strings.Trim(text, blank) == "" {
		return text + blank
	}
	return text
}

func unpadded(text string) string {
	if strings.Trim(text, blank) == "" {
		return strings.TrimPrefix(text, blank)
	}
	return text
}

// toWire clamps the counts to what root allows. Zero MaxPlayers means the most.
func toWire(a dialer.Announcement, root wire.Root) wire.RoomAnnounce {
	seats := max(wire.MinPlayers, min(cmp.Or(a.MaxPlayers, root.MaxPlayers()), root.MaxPlayers()))
	announce := wire.RoomAnnounce{
		Room: a.Room, Host: a.Host, Endpoint: a.Endpoint, GossipSignaling: a.GossipSignaling,
		Version: padded(a.GameVersion), Track: padded(a.Track),
		Players: max(0, min(a.Players, seats)), MaxPlayers: seats,
		Public: a.Public && !a.InviteOnly, QuickMatch: a.QuickMatch && !a.InviteOnly, PasswordRequired: a.InviteOnly,
		State: string(cmp.Or(a.State, dialer.Waiting)), Rating: a.Rating, TTL: wire.GossipTTL.Milliseconds(),
	}
	if !a.StartsAt.IsZero() {
		announce.StartsAt = a.StartsAt.UnixMilli()
	}
	return announce
}

func fromWire(p wire.RoomAnnounce) dialer.Announcement {
	a := dialer.Announcement{
		Room: p.Room, Host: p.Host, Endpoint: p.Endpoint, GossipSignaling: p.GossipSignaling,
		GameVersion: unpadded(p.Version), Track: unpadded(p.Track), Players: p.Players, MaxPlayers: p.MaxPlayers,
		Public: p.Public, QuickMatch: p.QuickMatch, InviteOnly: p.PasswordRequired,
		State: dialer.RoomState(p.State), Rating: p.Rating,
	}
	if p.StartsAt != 0 {
		a.StartsAt = time.UnixMilli(p.StartsAt)
	}
	return a
}
