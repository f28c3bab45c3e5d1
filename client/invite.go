package client

import (
	"cmp"
	"slices"
	"strings"

	"github.com/roomlink/roomlink/internal/invite"
)

// maxInvitedSTUN keeps invites short.
const maxInvitedSTUN = 2

// Invite returns the word that lets others join. Unless the room is open, it is
// a secret. It is empty for a match.
func (r *Room) Invite() string {
	text, _ := r.view.Load().invite.Encode() // Fails only for a match, which has no room id.
	return text
}

// ReplaceInvite makes the host refuse the current invite from now on, and
// returns the new one. Members stay.
func (r *Room) ReplaceInvite() (string, error) {
	err := r.asHost(func(k *core) error {
		if k.open() {
			return invalidConfig("an open room has no secret to replace; lock it instead")
		}
		k.rekey(k.state.Roster.Codes[0].Code.ID)
		return nil
	})
	if err != nil {
		return "", err
	}
	return r.Invite(), nil
}

// currentInvite returns the room's invite as it is now: the routes that this
// player uses, without any secret of theirs, and the current host and code.
func (k *core) currentInvite() invite.Invite {
	current := invite.Invite{Room: k.invite.Room, Host: cmp.Or(k.state.Roster.Host, k.state.Following), Code: k.invite.Code}
	if codes := k.state.Roster.Codes; len(codes) > 0 {
		current.Code = codes[0].Code
	}
	add := func(routes []string, route string) []string {
		if slices.Contains(routes, route) {
			return routes
		}
		return append(routes, route)
	}
	for _, server := range k.servers {
		current.Servers = add(current.Servers, server.String())
	}
	current.Private = k.privateServers(current.Servers)
	for _, addr := range slices.Concat(k.invite.Bootstrap, k.gossipAddrs) {
		current.Bootstrap = add(current.Bootstrap, addr)
	}
	// A TURN server answers STUN too, which spares a joiner the wait for its token.
	token, _ := k.token()
	for _, server := range slices.Concat(token.Servers(), k.relays.snapshot.Servers()) {
		address, transport, _ := strings.Cut(server.URL, "?transport=")
		if scheme, host, _ := strings.Cut(address, ":"); scheme != "turns" && transport != "tcp" && len(current.STUN) < maxInvitedSTUN {
			current.STUN = add(current.STUN, "stun:"+host)
		}
	}
	return current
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
