package dialer

import (
	"cmp"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/session"
)

// announce publishes a host's room, with the server that it is on now.
func (d *driver) announce() {
	if d.topic == nil || d.announcement == nil {
		return
	}
	announcement := *d.announcement
	announcement.GossipSignaling, announcement.Endpoint = true, ""
	if d.search.settled != noRoute {
		announcement.Endpoint = d.servers[d.search.settled].String()
	}
	if err := d.topic.Announce(announcement); err != nil {
		d.lastLoss = err
	}
}

// consider takes from an announcement of this room a server to try and, in an
// open room, a supposed host.
func (d *driver) consider(announcement Announcement) {
	host := announcement.Host
	if d.search.hosting() && host != d.search.self && announcement.State != Closed {
		d.emit(Event{Kind: Rival, Via: d.topic, Peer: host})
	}
	// Until an invite-only room is found, anyone who announces it may be a successor.
	stranger := d.search.host != "" && host != d.search.host && (d.search.found || d.search.open)
	if d.search.hosting() || host == d.search.self || stranger || announcement.State == Closed {
		return
	}
	if !slices.Contains(d.announcers, host) {
		if len(d.announcers) >= maxAnnouncedHosts {
			return
		}
		d.announcers = append(d.announcers, host)
		if !d.search.found && d.search.open && announcement.GossipSignaling {
			// A plain Signaling v1 host offers to those who publish their presence.
			_ = d.topic.Attend(host)
		}
		if !d.search.found && host != d.search.host && announcement.GossipSignaling {
			d.emit(Event{Kind: Contact, Via: d.topic, Peer: host, Host: cmp.Or(d.search.host, host)})
		}
	}
	endpoint, err := session.ParseServer(announcement.Endpoint)
	if err != nil {
		return
	}
	if route := d.routeTo(endpoint); route != noRoute {
		d.search.revive(route, time.Now())
	} else if len(d.servers) < len(d.config.Servers)+maxAnnouncedServers {
		d.servers = append(d.servers, server{Server: endpoint, announced: true})
		d.search.add(time.Now())
	}
}

func (d *driver) gossipOutcome() error {
	switch err := d.topic.Err(); {
	case err != nil || d.search.found || d.search.hosting():
		return err
	case slices.Contains(d.announcers, d.search.host) || d.search.host == "" && len(d.announcers) > 0:
		return ErrHostSilent
	}
	return ErrRoomNotFound
}

// loseGossip goes on with the servers alone.
func (d *driver) loseGossip() {
	if topic := d.topic; topic != nil {
		d.workers.Go(func() { d.session.Detach(topic) })
	}
	d.topic, d.search.hasGossip = nil, false
}
