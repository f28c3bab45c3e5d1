package endpoint

import (
	"net/netip"
	"strings"

	"github.com/pion/ice/v4"
	"github.com/pion/stun/v4"
)

// reflexivePriority is that of a peer-reflexive candidate (RFC 8445, 5.1.2.1).
const reflexivePriority = 110<<24 | 0xffff<<8 | 0xff

// Credentials are one side's ICE username fragment and password.
type Credentials struct {
	Ufrag, Password string
}

// newCheck builds the connectivity check that from would send to to.
func newCheck(from, to Credentials, controlling bool) *stun.Message {
	var role stun.Setter = ice.AttrControlled(0)
	if controlling {
		role = ice.AttrControlling(0)
	}
	check := stun.New()
	// Only an overlong ufrag fails, and leaves a message that the peer ignores.
	_ = check.Build(stun.BindingRequest, stun.TransactionID, stun.NewUsername(to.Ufrag+":"+from.Ufrag), role,
		ice.PriorityAttr(reflexivePriority), stun.NewShortTermIntegrity(to.Password), stun.Fingerprint)
	return check
}

func newSuccess(check *stun.Message, seenAt netip.AddrPort, self Credentials) *stun.Message {
	return stun.MustBuild(check, stun.BindingSuccess,
		&stun.XORMappedAddress{IP: seenAt.Addr().AsSlice(), Port: int(seenAt.Port())},
		stun.NewShortTermIntegrity(self.Password), stun.Fingerprint)
}

// addressee returns the ufrag of the side that a check is meant for.
func addressee(check *stun.Message) string {
	username, _ := check.Get(stun.AttrUsername)
	ufrag, _, _ := strings.Cut(string(username), ":")
	return ufrag
}

func (c Credentials) signed(message *stun.Message) bool {
	return c.Password != "" && stun.NewShortTermIntegrity(c.Password).Check(message) == nil
}
