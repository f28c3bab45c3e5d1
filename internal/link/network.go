package link

import (
	"log/slog"
	"net/netip"

	"github.com/roomlink/roomlink/internal/netguard"
)

// NetworkConfig says how a scope's links reach the network. In a browser only
// Guard applies.
type NetworkConfig struct {
	Guard            netguard.Guard
	Certificates     *Certificates
	PortMin, PortMax uint16
	PublicAddr       netip.Addr
	Interfaces       []string
	RelayOnly        bool
	Log              *slog.Logger
}
