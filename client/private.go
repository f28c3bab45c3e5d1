package client

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/roomlink/roomlink/client/internal/credential"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/wire"
)

// leaseHandover is the time that a successor gets to start a lease of its own.
const leaseHandover = 10 * time.Second

// Why a private server refused, or a room on one closed. Test for them with errors.Is.
var (
	ErrTokenRequired    = session.ErrTokenRequired
	ErrTokenRefused     = session.ErrTokenRefused
	ErrTokenSuspended   = session.ErrTokenSuspended
	ErrOriginRefused    = session.ErrOriginRefused
	ErrStoreUnavailable = session.ErrStoreUnavailable
	ErrLeaseEnded       = credential.ErrLeaseEnded
)

// readInvite parses an invite or a room id, or looks up a short code.
func (c *Client) readInvite(ctx context.Context, text string) (invite.Invite, error) {
	short, ok := invite.ParseShort(text)
	if !ok {
		return invite.Parse(text)
	}
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(searchTimeout)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	text, err := c.keyring.Resolve(ctx, short, c.servers, c.config.Network)
	switch {
	case c.life.Err() != nil:
		return invite.Invite{}, closedError{}
	case err != nil && ctx.Err() != nil:
		return invite.Invite{}, fmt.Errorf("%w (%w)", err, ctx.Err())
	case err != nil:
		return invite.Invite{}, err
	}
	return invite.Parse(text)
}

// openDoor prepares the credentials for the servers, with the cookies of room.
func (k *core) openDoor(room session.Scope) {
	config := credential.DoorConfig{
		Room: room, Network: k.client.config.Network, Log: k.log,
		Changed: k.poster(func() {}), // A tick follows every piece of work.
		Ticket: func() (wire.Ticket, bool) {
			v := k.room.view.Load()
			return v.ticket.Code.Ticket(k.room.scope), v.following != k.self && v.ticket.Room != ""
		},
	}
	for i, server := range k.servers[:len(k.ticket.Servers)] {
		if k.ticket.Private>>i&1 == 1 {
			config.Private = append(config.Private, server)
		}
	}
	k.door = k.client.keyring.Door(config)
}

// privateServers returns invite.Invite's Private for a list of the room's servers.
func (k *core) privateServers(listed []string) (private uint16) {
	for _, server := range k.servers {
		if k.door.Private(server) {
			private |= 1 << slices.Index(listed, server.String())
		}
	}
	return private
}

// listCodes brings a host's server up to date.
func (k *core) listCodes() {
	if k.state.Hosting() {
		k.door.List(k.serverCodes())
	}
}

// leaseLeft returns rosterFrame's Lease.
func (k *core) leaseLeft() int64 {
	if ends := k.door.LeaseEnds(); !ends.IsZero() {
		return max(1, ends.Sub(k.now).Milliseconds())
	}
	return 0
}

// tickInheritedLease keeps a member from waiting out a Grace that is longer than
// the lease. A host that answers enforces the lease itself.
func (k *core) tickInheritedLease(a *alarm) {
	ends := k.door.LeaseEnds()
	switch host := k.peers[k.state.Following]; {
	case ends.IsZero() || k.joining != nil:
	case host != nil && !host.interruptedAt.IsZero() && a.due(ends.Add(-leaseHandover)):
		k.lose(host, Lost, nil)
	case !k.state.Settled() && a.due(ends.Add(noticeSpread)):
		k.leave(ErrLeaseEnded, closeTimeout)
	}
}

func (k *core) tickLease(a *alarm) {
	if !k.state.Hosting() {
		k.tickInheritedLease(a)
		return
	}
	heartbeat, err := k.door.Tick(k.now)
	if err != nil {
		k.broadcastFrame(frame{LeaseEnded: true})
		k.leave(err, closeTimeout)
		return
	}
	a.due(heartbeat)
	ends := k.door.LeaseEnds()
	if a.due(ends); !ends.Equal(k.leaseTold) {
		k.leaseTold = ends
		k.rosterChanged()
	}
}

// borrowRelay gives a proposed match the TURN of its room's private server,
// where the room's cookie is good for that, though not for the match's scope.
func (k *core) borrowRelay(server session.Server) {
	if server != (session.Server{}) && k.door.Private(server) {
		k.startKeeper(server)
		k.selectServer(server, false)
	}
}

func milliseconds(n int64) time.Duration {
	return time.Duration(min(n, wire.LeaseTime.Milliseconds())) * time.Millisecond
}
