package relay

import (
	"net/netip"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

const (
	// maxAcquaintances is several candidates for each peer of a full mesh.
	maxAcquaintances = 512
	// Strangers share this many bytes a second, which is ample for first checks.
	strangerRate = 32 << 10
)

// acquaintances are the addresses that a port has sent to. Only their packets
// count against its holder's bandwidth, which anyone could otherwise use up.
type acquaintances struct {
	known     *lru.Cache[netip.AddrPort, struct{}]
	strangers *rate.Limiter
}

func newAcquaintances() acquaintances {
	known, _ := lru.New[netip.AddrPort, struct{}](maxAcquaintances) // Fails only for a size below 1.
	return acquaintances{known, rate.NewLimiter(strangerRate, strangerRate)}
}
