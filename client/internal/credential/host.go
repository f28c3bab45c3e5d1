package credential

import (
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/wire"
)

// hosting is the part of a Door that a room's host needs.
type hosting struct {
	socket *session.WebSocket // Nil while no server carries the room.
	holder holder             // Of socket. Its token is zero without one.
	listed []wire.AccessCode  // What socket's server has been told.
	lease  lease
}

// Carry says which socket carries the room now, or nil that none does.
func (d *Door) Carry(socket *session.WebSocket) {
	var self holder
	if socket != nil {
		self = holder{originOf(socket.Server()), d.update(socket.Server(), nil).token}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.socket, d.holder, d.listed = socket, self, nil
	d.lease.connected()
}

// List tells the server what it needs of a host's codes: all of them if it was
// given a token, and otherwise those with a short form.
func (d *Door) List(codes []wire.AccessCode) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var needed []wire.AccessCode
	for _, code := range codes {
		if len(code.Invite) > wire.MaxShortInviteBytes {
			d.config.Log.Warn("a short code does not work, because the room's invite has too many routes")
			code.Short, code.Invite = "", ""
		}
		if d.holder.token != (wire.TokenID{}) || code.Short != "" {
			needed = append(needed, code)
		}
	}
	if d.socket != nil && !slices.Equal(needed, d.listed) && d.socket.SendCodes(needed) == nil {
		d.listed = needed
	}
}

// LacksToken reports whether a host's codes could be redeemed nowhere, for want of
// a token. It judges by the server that carries the room, or else by all of servers.
func (d *Door) LacksToken(servers []session.Server) bool {
	d.mu.Lock()
	if d.socket != nil {
		servers = []session.Server{d.socket.Server()}
	}
	d.mu.Unlock()
	return len(servers) > 0 && !slices.ContainsFunc(servers, func(server session.Server) bool {
		return d.keys.accounts[originOf(server)] != nil || !d.update(server, nil).private
	})
}

// Follow makes this player a member, whose host has this much of a lease left,
// or none if it is zero. The lease counts again if this player takes over.
func (d *Door) Follow(left time.Duration, now time.Time) {
	d.List(nil)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lease = inherit(left, now)
}

// LeaseEnds returns when the room must close unless its lease is extended, or the zero time.
func (d *Door) LeaseEnds() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lease.ends
}

// Tick is for a host. It sends a heartbeat if one is due, and returns when the
// next one is, or the zero time. An error means that the room must close.
func (d *Door) Tick(now time.Time) (next time.Time, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if own := d.lease.dependsOn(); own != (holder{}) {
		if cause := d.keys.accounts[own.origin].standing(own.token); cause != nil {
			d.lease.refused(cause)
		}
	}
	if err := d.lease.check(now); err != nil || d.holder.token == (wire.TokenID{}) {
		return time.Time{}, err
	}
	if !now.Before(d.lease.heartbeatDue()) {
		request := wire.NewNonce()
		_ = d.socket.SendHeartbeat(request) // A socket that takes nothing is about to be replaced.
		d.lease.sent(d.holder, request, now)
	}
	return d.lease.heartbeatDue(), nil
}

func (d *Door) acknowledged(from holder, ack wire.HeartbeatAck) {
	d.mu.Lock()
	d.lease.acknowledged(from, ack, time.Now())
	d.mu.Unlock()
	d.config.Changed()
}

func (d *Door) leasedFrom() (origin string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lease.own.origin
}
