package client

import (
	"fmt"
	"time"

	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/membership"
	"github.com/roomlink/roomlink/internal/wire"
)

// CodeConfig describes an access code. The zero CodeConfig lasts, and admits
// guests who must ask for everything.
type CodeConfig struct {
	// Lifetime, if set, is how long the code works, any number of times. Its
	// guests' stays end with it.
	Lifetime time.Duration
	// Short adds a form that can be read aloud. It works through roomlink's own
	// server only, which learns the code's secret.
	Short bool
	// Ceilings is the most that its guests may do. An unset capability is Ask.
	Ceilings Permissions
	// Spectator's guests take no seat, and an unset capability is Deny.
	Spectator bool
	// Member admits full members rather than guests. They learn the room's own
	// invite, and stay when the code ends.
	Member bool
}

// CodeID names an access code. It is no secret.
type CodeID uint32

// Code is one more way into a room. Invite and Short are secrets, and either
// can be passed to Join.
type Code struct {
	ID            CodeID
	Invite, Short string
	// Expires is zero for a lasting code.
	Expires time.Time
}

// MintCode lets the host of an invite-only room make an access code. A room has
// up to 63. A successor without a token for its private server gets
// ErrTokenRequired, unless gossip can carry the code.
//
// A guest links to the host alone, sends only where it is permitted to, learns
// no secret but its own code, and never becomes host.
func (r *Room) MintCode(config CodeConfig) (Code, error) {
	switch err := config.Ceilings.Validate(); {
	case err != nil:
		return Code{}, invalidConfig("Ceilings: %v", err)
	case !validSpan(config.Lifetime):
		return Code{}, invalidConfig("Lifetime is %v, and must be zero or at least 1 ms", config.Lifetime)
	case config.Member && (config.Spectator || len(config.Ceilings) > 0):
		return Code{}, invalidConfig("a full Member has no ceilings, and is no spectator")
	}
	access := membership.Access{Code: invite.NewCode(), Guest: !config.Member, Spectator: config.Spectator, Ceilings: config.Ceilings.table()}
	err := r.asHost(func(k *core) error {
		if k.open() {
			return invalidConfig("anyone may enter an open room, so it has no codes")
		}
		if (config.Short || k.client.config.Gossip == nil) && k.door.LacksToken(k.servers) {
			return fmt.Errorf("%w (this host has no token, so nobody could redeem the code)", ErrTokenRequired)
		}
		if config.Lifetime > 0 {
			access.Expires = k.roomClock().Add(config.Lifetime).UnixMilli()
		}
		if config.Short {
			access.Short = invite.NewShort(k.invite.Room)
			if len(k.servers) == 0 || len(r.Invite()) > wire.MaxShortInviteBytes {
				return invalidConfig("a short code needs a server, and an invite of at most %d characters", wire.MaxShortInviteBytes)
			}
		}
		if err := k.state.Mint(access); err != nil {
			return invalidConfig("%v", err)
		}
		k.rosterChanged()
		k.sendRosters() // The server must know the code before anyone can have been given it.
		return nil
	})
	if err != nil {
		return Code{}, err
	}
	v := r.view.Load()
	return publicCode(v.invite, access, v.clock), nil
}

// Codes returns the room's minted codes as they are now. A guest sees none.
func (r *Room) Codes() (codes []Code) {
	v := r.view.Load()
	for _, access := range v.roster.Codes[min(1, len(v.roster.Codes)):] {
		codes = append(codes, publicCode(v.invite, access, v.clock))
	}
	return codes
}

// publicCode takes the room's invite, and how far its clock is ahead of this machine's.
func publicCode(current invite.Invite, access membership.Access, clock time.Duration) Code {
	current.Code = access.Code
	code := Code{ID: CodeID(access.Code.ID), Short: access.Short}
	code.Invite, _ = current.Encode() // As in Room.Invite.
	if access.Expires != 0 {
		code.Expires = time.UnixMilli(access.Expires).Add(-clock)
	}
	return code
}

// RevokeCode lets the host end a minted code, and the stays of its guests.
func (r *Room) RevokeCode(id CodeID) error {
	return r.asHost(func(k *core) error {
		access, ok := k.state.Roster.Access(uint32(id))
		if !ok || access.Code == k.state.Roster.Codes[0].Code {
			return ErrNoCode
		}
		k.retire(access.Code, membership.CodeRetired)
		return nil
	})
}

func (k *core) retire(code invite.Code, why membership.Refusal) {
	for _, guest := range k.state.Retire(code, why) {
		k.putOut(guest, why)
	}
	k.rosterChanged()
}

// rekey replaces a code's secret.
func (k *core) rekey(id uint32) {
	fresh := invite.NewCode()
	fresh.ID = id
	k.state.Rekey(fresh, invite.NewShort(k.invite.Room))
	k.rosterChanged()
}

func (k *core) tickCodes(a *alarm) {
	for i, access := range k.state.Roster.Codes {
		if i > 0 && access.Expires != 0 && k.state.Hosting() && a.due(k.now.Add(time.UnixMilli(access.Expires).Sub(k.roomClock()))) {
			k.retire(access.Code, membership.CodeExpired)
		}
	}
}

// serverCodes returns what the host's server may know of the room's codes.
// Their times are on this machine's clock.
func (k *core) serverCodes() (codes []wire.AccessCode) {
	if k.open() {
		return []wire.AccessCode{{Ticket: invite.Code{}.Ticket(k.room.scope)}}
	}
	for _, access := range k.state.Roster.Codes {
		code := wire.AccessCode{Ticket: access.Code.Ticket(k.room.scope)}
		if access.Expires != 0 || access.Short != "" {
			public := publicCode(k.currentInvite(), access, k.hostClock)
			if code.Expires = public.Expires; access.Short != "" {
				code.Short, code.Invite = public.Short, public.Invite
			}
		}
		codes = append(codes, code)
	}
	return codes
}
