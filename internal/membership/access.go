package membership

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/invite"
)

const (
	// MaxCodes bounds a room's codes, its own invite included.
	MaxCodes = 64
	// MaxCapabilities bounds one table of permissions.
	MaxCapabilities = 16
	// MaxCapabilityBytes bounds a capability's name.
	MaxCapabilityBytes = 64
	// NoSeat is a spectator's seat.
	NoSeat = -1
)

// Capability is something that a guest may want to do, as the game names it.
type Capability string

// Valid reports whether c may be a capability's name.
func (c Capability) Valid() bool {
	return c != "" && len(c) <= MaxCapabilityBytes && utf8.ValidString(string(c))
}

// Permission is one word on a capability. A lower one is stricter.
type Permission int8

// The permissions. Ask is the zero value.
const (
	Deny Permission = iota - 1
	Ask
	Allow
)

// Permissions is a code's ceilings, or a room's policy.
type Permissions map[Capability]Permission

// Validate says what is wrong with p, if anything.
func (p Permissions) Validate() error {
	if len(p) > MaxCapabilities {
		return fmt.Errorf("there are more than %d capabilities", MaxCapabilities)
	}
	for capability, permission := range p {
		if !capability.Valid() || permission < Deny || permission > Allow {
			return fmt.Errorf("capability %.64q needs a name of 1 to %d bytes, and Allow, Ask or Deny", capability, MaxCapabilityBytes)
		}
	}
	return nil
}

// Access is a code with what it admits to. A room's first is its own invite.
type Access struct {
	Code invite.Code `cbor:"1,keyasint"`
	// Expires is the room's time in Unix milliseconds, or zero for never.
	Expires int64  `cbor:"2,keyasint,omitempty"`
	Short   string `cbor:"3,keyasint,omitempty"`
	// Guest restricts whoever comes with the code. The rest applies only with it.
	Guest     bool        `cbor:"4,keyasint,omitempty"`
	Spectator bool        `cbor:"5,keyasint,omitempty"`
	Ceilings  Permissions `cbor:"6,keyasint,omitempty"`
}

// Retired is a code that admits nobody now. It is kept to tell its holders why.
type Retired struct {
	_    struct{} `cbor:",toarray"`
	Code invite.Code
	Why  Refusal
}

// Access returns the current code with this id.
func (r Roster) Access(id uint32) (Access, bool) {
	i := slices.IndexFunc(r.Codes, func(a Access) bool { return a.Code.ID == id })
	if i < 0 {
		return Access{}, false
	}
	return r.Codes[i], true
}

// KnownCodes lists the codes under which a joiner gets an answer.
func (r Roster) KnownCodes() (codes []invite.Code) {
	for _, access := range r.Codes {
		codes = append(codes, access.Code)
	}
	for _, retired := range r.Retired {
		codes = append(codes, retired.Code)
	}
	return codes
}

// Permission returns the stricter of a member's ceiling and the room's policy.
// An unset ceiling is Ask, and an unset policy adds nothing.
func (r Roster) Permission(member Member, capability Capability) Permission {
	if !member.Guest {
		return Allow
	}
	access, ok := r.Access(member.Code)
	ceiling, set := access.Ceilings[capability]
	if !ok || !set && access.Spectator {
		return Deny
	}
	if policy, set := r.Policy[capability]; set {
		return min(ceiling, policy)
	}
	return ceiling
}

// ForGuest returns what a guest may know of r: the members, and its own code.
func (r Roster) ForGuest(guest Member) Roster {
	own, _ := r.Access(guest.Code)
	r.Codes, r.Retired, r.Removed, r.Lost, r.Policy = []Access{own}, nil, nil, nil, nil
	return r
}

// Mint adds a code.
func (s *State) Mint(access Access) error {
	if len(s.Roster.Codes) >= MaxCodes {
		return fmt.Errorf("a room has at most %d codes; revoke one", MaxCodes)
	}
	s.Roster.Codes = with(s.Roster.Codes, access, MaxCodes)
	return nil
}

// Rekey gives the code with fresh's id a new secret, and a new short form if it
// has one. Those who came with it stay.
func (s *State) Rekey(fresh invite.Code, short string) {
	r := &s.Roster
	r.Codes = slices.Clone(r.Codes)
	for i := range r.Codes {
		if access := &r.Codes[i]; access.Code.ID == fresh.ID {
			r.Retired = with(r.Retired, Retired{Code: access.Code, Why: CodeRetired}, maxRetired)
			if access.Code = fresh; access.Short != "" {
				access.Short = short
			}
		}
	}
}

// Retire ends a code, and returns the guests, seated or on their way, who go with it.
func (s *State) Retire(code invite.Code, why Refusal) (guests []identity.PeerID) {
	r := &s.Roster
	r.Codes = without(r.Codes, func(a Access) bool { return a.Code == code })
	r.Retired = with(r.Retired, Retired{Code: code, Why: why}, maxRetired)
	for _, member := range slices.Concat(r.Members, s.reserved) {
		if member.Guest && member.Code == code.ID {
			guests = append(guests, member.ID)
		}
	}
	return guests
}

func (r Roster) validateAccess() error {
	if len(r.Codes) > MaxCodes || len(r.Retired) > maxRetired {
		return errors.New("roster has too many codes")
	}
	err := r.Policy.Validate()
	for _, access := range r.Codes {
		if short, _ := invite.ParseShort(access.Short); short != access.Short {
			return errors.New("roster has a malformed short code")
		}
		err = errors.Join(err, access.Ceilings.Validate())
	}
	return err
}
