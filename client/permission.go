package client

import (
	"fmt"

	"github.com/roomlink/roomlink/internal/membership"
)

// Capability is something that a guest may want to do, as the game names it in
// up to 64 bytes. Sending on a channel is one: see ChannelConfig.
type Capability string

// Play is the capability of sending on Reliable and Unreliable.
const Play Capability = "play"

// Permission is Allow, Ask or Deny. The zero value is Ask.
type Permission int8

// The permissions. Each use of a capability takes the strictest of the code's
// ceiling, the room's policy and, where that is Ask, the answer of Config.Ask.
const (
	Allow = Permission(membership.Allow)
	Ask   = Permission(membership.Ask)
	Deny  = Permission(membership.Deny)
)

// String returns "allow", "ask" or "deny".
func (p Permission) String() string {
	switch p {
	case Allow:
		return "allow"
	case Ask:
		return "ask"
	case Deny:
		return "deny"
	}
	return fmt.Sprintf("Permission(%d)", p)
}

// Permissions holds up to 16 capabilities.
type Permissions map[Capability]Permission

// Validate says what is wrong with p, if anything. Every call that takes p checks it.
func (p Permissions) Validate() error { return p.table().Validate() }

func (p Permissions) table() membership.Permissions {
	table := make(membership.Permissions, len(p))
	for capability, permission := range p {
		table[membership.Capability(capability)] = membership.Permission(permission)
	}
	return table
}

// SetPolicy lets the host limit all guests at once. A capability that is unset
// adds no limit. Where a guest's permission changes, earlier answers are void.
func (r *Room) SetPolicy(policy Permissions) error {
	if err := policy.Validate(); err != nil {
		return invalidConfig("Policy: %v", err)
	}
	return r.asHost(func(k *core) error {
		before := k.state.Roster
		k.state.Roster.Policy = policy.table()
		k.rosterChanged()
		for _, member := range before.Members {
			for _, capability := range k.client.capabilities {
				if now := k.state.Roster.Permission(member, capability); now != before.Permission(member, capability) {
					k.grant(member.ID, capability, now == membership.Allow)
				}
			}
		}
		return nil
	})
}
