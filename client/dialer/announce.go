package dialer

import (
	"cmp"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
)

const (
	// Anyone can announce a room's id, so announcements add only this many
	// servers and supposed hosts.
	maxAnnounced = 16
	// widenAfter is how long a joiner calls only the likeliest host. All
	// that follows costs messages, of which a peer has 30 a minute.
	widenAfter = 500 * time.Millisecond
)

// announce publishes a host's room, with the server that it is on now.
func (d *driver) announce() error {
	if d.topic == nil || d.announcement == nil {
		return nil
	}
	announcement := *d.announcement
	announcement.GossipSignaling, announcement.Endpoint = true, ""
	if d.search.settled != noRoute {
		announcement.Endpoint = d.servers[d.search.settled].String()
	}
	return d.topic.Announce(announcement)
}

// consider acts on an announcement of this room. If the host is known, anyone
// else may be its successor or a stranger, who must not learn this player's
// address by naming a server.
func (d *driver) consider(announcement Announcement) {
	switch host := announcement.Host; {
	case host == d.search.self || announcement.State == Closed:
	case d.search.hosting():
		d.emit(Event{Kind: Rival, Via: d.topic, Peer: host})
	case host == d.search.host:
		d.tryEndpoint(announcement.Endpoint)
		if !d.search.found {
			d.approach(host) // It may have subscribed after the last call.
		}
	case d.search.found || len(d.announcers) == maxAnnounced || slices.Contains(d.announcers, host):
	case d.search.host == "":
		d.announcers = append(d.announcers, host)
		d.tryEndpoint(announcement.Endpoint)
		d.approach(host)
	default:
		d.announcers = append(d.announcers, host)
		if d.widened() {
			d.call(host)
		}
	}
}

// approach calls a likely host, and attends it too once calls have gone unanswered.
func (d *driver) approach(host identity.PeerID) {
	d.call(host)
	if d.widened() {
		d.attend(host)
	}
}

func (d *driver) widened() bool { return d.widenAt.IsZero() }

// widen follows a call that is still unanswered. The connection may be
// dead, the host may have a successor, or it may be a plain Signaling v1 host,
// which offers only to those who publish their presence.
func (d *driver) widen() {
	if d.widened() || time.Now().Before(d.widenAt) {
		return
	}
	d.widenAt = time.Time{}
	if d.topic == nil || d.search.found {
		return
	}
	d.topic.Probe()
	if _, announced := d.topic.Announced(d.search.host); announced {
		d.attend(d.search.host)
	}
	for _, host := range d.announcers {
		if d.search.host == "" {
			d.attend(host)
		} else {
			d.call(host)
		}
	}
}

// call has the owner contact host, if that listens on gossip.
func (d *driver) call(host identity.PeerID) {
	if announcement, _ := d.topic.Announced(host); announcement.GossipSignaling {
		d.emit(Event{Kind: Contact, Via: d.topic, Peer: host, Host: cmp.Or(d.search.host, host)})
	}
}

// attend publishes this peer's presence, which an invite-only room keeps to itself.
func (d *driver) attend(host identity.PeerID) {
	if d.search.open {
		_ = d.topic.Attend(host) // It fails only once gossip is closed, or for too many hosts.
	}
}

// bind ties gossip to a host that has just become known, and whose announcement
// may have come before that.
func (d *driver) bind(host identity.PeerID) {
	d.announcers = nil
	if d.topic == nil || d.search.hosting() {
		return
	}
	d.attend(host)
	announcement, _ := d.topic.Announced(host)
	d.tryEndpoint(announcement.Endpoint)
}

// tryEndpoint makes an announced server a candidate. A mere repeat does not cut
// its backoff short.
func (d *driver) tryEndpoint(text string) {
	repeat := text == d.endpoint
	d.endpoint = text
	endpoint, err := session.ParseServer(text)
	if repeat || err != nil {
		return
	}
	if route := d.routeTo(endpoint); route != noRoute {
		d.search.revive(route, time.Now())
	} else if len(d.servers) < len(d.config.Servers)+maxAnnounced {
		d.servers = append(d.servers, server{Server: endpoint, announced: true})
		d.search.add(time.Now())
	}
}

// loseGossip goes on with the servers alone.
func (d *driver) loseGossip() {
	if topic := d.topic; topic != nil {
		d.workers.Go(func() { d.session.Detach(topic) })
	}
	d.topic, d.search.hasGossip = nil, false
}
