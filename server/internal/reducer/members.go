package reducer

import "github.com/roomlink/roomlink/identity"

// Member is one place on the roster.
type Member struct {
	Conn ConnID
	Peer identity.PeerID
}

// Members returns the roster, in order.
func (r *Room) Members() []Member {
	members := make([]Member, len(r.members))
	for i, c := range r.members {
		members[i] = Member{c.ID, c.Peer}
	}
	return members
}
