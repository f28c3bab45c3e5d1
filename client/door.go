package client

import (
	"github.com/roomlink/roomlink/client/internal/credential"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/wire"
)

// openDoor prepares the credentials for the servers, with the cookies of room.
func (k *core) openDoor(room session.Scope) {
	config := credential.DoorConfig{
		Room: room, Network: k.client.config.Network, Log: k.log,
		Changed: k.poster(func() {}), // A tick follows every piece of work.
		Ticket: func() (wire.Ticket, bool) {
			v := k.room.view.Load()
			return v.invite.Code.Ticket(k.room.scope), v.following != k.self && v.invite.Room != ""
		},
	}
	for i, server := range k.servers[:len(k.invite.Servers)] {
		if k.invite.Private>>i&1 == 1 {
			config.Private = append(config.Private, server)
		}
	}
	k.door = k.client.keyring.Door(config)
}

// listCodes brings a host's server up to date.
func (k *core) listCodes() {
	if k.state.Hosting() {
		k.door.List(k.serverCodes())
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
