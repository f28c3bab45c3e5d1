//go:build unix

package main

import (
	"context"
	"errors"

	"github.com/roomlink/roomlink/client"
)

// roomlinkPlayer reads its room with Next, on one goroutine.
type roomlinkPlayer struct {
	client *client.Client
	room   *client.Room
}

func enterRoomlink(v *venue, p *player) library {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	r := roomlinkPlayer{client: must(client.New(client.Config{Servers: v.servers, Gossip: p.gossip, ICE: v.ice, Network: p.network()}))}
	if v.invite != "" {
		r.room = must(r.client.Join(ctx, v.invite))
	} else if r.room = must(r.client.Host(ctx, v.room)); v.room.Open {
		v.invite = r.room.ID()
	} else {
		v.invite = r.room.Invite()
	}
	go func() {
		for {
			event, err := r.room.Next(context.Background())
			if err != nil {
				return
			}
			p.deliver(event)
		}
	}()
	return r
}

func (r roomlinkPlayer) id() client.PeerID  { return r.room.Self() }
func (r roomlinkPlayer) update(data []byte) { check(r.room.Broadcast(client.Unreliable, data)) }
func (r roomlinkPlayer) close()             { check(r.client.Close()) }

func (r roomlinkPlayer) send(to client.PeerID, data []byte) {
	// The PeerLeft that follows ErrNoPeer fails the child, and knows the cause.
	if err := r.room.SendWait(context.Background(), to, client.Reliable, data); !errors.Is(err, client.ErrNoPeer) {
		check(err)
	}
}

func (r roomlinkPlayer) path(to client.PeerID) client.Path {
	peer, _ := r.room.Peer(to)
	return peer.Path
}
