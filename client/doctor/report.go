package doctor

import (
	"slices"
	"time"

	"github.com/roomlink/roomlink/internal/paste"
)

// Report is what Run found. It holds this machine's public address, and no credential.
type Report struct {
	Checks []Check `json:"checks"`
	NAT    NAT     `json:"nat"`
}

// Failures counts the checks that failed.
func (r Report) Failures() int {
	return len(slices.DeleteFunc(slices.Clone(r.Checks), func(c Check) bool { return c.Status != Failed }))
}

// Check is one finding. Its text is safe to print.
type Check struct {
	// Subject is a server's URL, "this machine" or "gossip".
	Subject string `json:"subject"`
	Name    Name   `json:"name"`
	Status  Status `json:"status"`
	Detail  string `json:"detail"`
	// Advice says what to do about a Warning or a failure.
	Advice string `json:"advice,omitzero"`
	// Millis is a measured round trip, or for Clock how far this machine is ahead.
	// It is nil where nothing was measured.
	Millis *int64 `json:"ms,omitzero"`
}

// Name is what a check tried.
type Name string

// The checks.
const (
	Reachable    Name = "reachable"
	TLS          Name = "tls"
	Clock        Name = "clock"
	Registration Name = "registration"
	Token        Name = "token"
	STUN         Name = "stun"
	// RelayEcho is a packet's trip through two allocations and back.
	RelayEcho Name = "relay-echo"
	// RelayPorts is a packet sent straight to an allocation.
	RelayPorts Name = "relay-ports"
	NATKind    Name = "nat"
	Gossip     Name = "gossip"
)

// Status is a check's outcome.
type Status string

// The outcomes.
const (
	OK Status = "ok"
	// Warning means that some players, or some features, will not work.
	Warning Status = "warning"
	Failed  Status = "failed"
	// Unknown means that the check could not be made.
	Unknown Status = "unknown"
)

// NAT is how the network treats this machine's UDP.
type NAT string

// The kinds of NAT.
const (
	UnknownNAT NAT = "unknown"
	// NoNAT means that others see the machine's own address.
	NoNAT NAT = "none"
	// Cone keeps one public port for all destinations, so direct links mostly work.
	Cone NAT = "cone"
	// Symmetric takes a new port for each destination, so many links need a relay.
	Symmetric NAT = "symmetric"
	// UDPBlocked means that no STUN server answered, although one was reached over TCP.
	UDPBlocked NAT = "udp-blocked"
)

func (c Check) with(status Status, detail, advice string) Check {
	c.Status, c.Detail, c.Advice = status, paste.Printable(detail), advice
	return c
}

func (c Check) passed(detail string) Check            { return c.with(OK, detail, "") }
func (c Check) unknown(detail string) Check           { return c.with(Unknown, detail, "") }
func (c Check) warned(detail, advice string) Check    { return c.with(Warning, detail, advice) }
func (c Check) failed(err error, advice string) Check { return c.with(Failed, err.Error(), advice) }

func (c Check) measured(span time.Duration) Check {
	c.Millis = new(span.Milliseconds())
	return c
}
