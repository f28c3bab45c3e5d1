package simnet

import (
	"maps"
	"net/netip"
	"time"
)

// NAT is what stands between a host's IPv4 address and the network. No kind
// but Open accepts inbound IPv4 streams. IPv6 is never translated.
type NAT int

const (
	// Open is no NAT: the host's own address is public.
	Open NAT = iota
	// FullCone gives a socket one public port, to which anyone may send.
	FullCone
	// PortRestricted gives a socket one public port, which admits only the
	// addresses and ports that the socket has sent to.
	PortRestricted
	// Symmetric gives a socket a public port for each destination, which admits
	// that destination only.
	Symmetric
	// UDPBlocked lets streams out, and no datagram of either IP version in or out.
	UDPBlocked
)

const (
	// mappingLife is how long a UDP mapping lasts with no traffic either way.
	mappingLife = 2 * time.Minute
	// Public ports lie below the ephemeral ones, so that translation always shows.
	firstPublicPort = 10000
	publicPorts     = firstEphemeralPort - firstPublicPort
	// maxPermissions bounds the senders that one mapping admits.
	maxPermissions = 4096
)

// translator is the state of one host's NAT.
type translator struct {
	kind     NAT
	byInside map[mappingKey]*mapping
	byPort   map[uint16]*mapping
	issued   int
	sweptAt  instant
}

type mappingKey struct {
	inside netip.AddrPort
	remote netip.AddrPort // set under Symmetric only
}

type mapping struct {
	key     mappingKey
	port    uint16
	usedAt  instant
	remotes map[netip.AddrPort]instant
}

func newTranslator(kind NAT) *translator {
	return &translator{kind: kind, byInside: make(map[mappingKey]*mapping), byPort: make(map[uint16]*mapping)}
}

// outbound returns the public port of a datagram, unless the tables are full.
func (t *translator) outbound(inside, remote netip.AddrPort, now instant) (uint16, bool) {
	if now-t.sweptAt >= mappingLife {
		t.sweep(now)
	}
	key := mappingKey{inside: inside}
	if t.kind == Symmetric {
		key.remote = remote
	}
	m := t.byInside[key]
	if m == nil || now-m.usedAt >= mappingLife {
		if len(t.byPort) == publicPorts {
			return 0, false
		}
		m = &mapping{key: key, remotes: make(map[netip.AddrPort]instant)}
		for m.port == 0 || t.byPort[m.port] != nil {
			m.port = uint16(firstPublicPort + t.issued%publicPorts) //nolint:gosec // It is below firstEphemeralPort.
			t.issued++
		}
		t.byInside[key], t.byPort[m.port] = m, m
	}
	m.usedAt = now
	if _, known := m.remotes[remote]; known || len(m.remotes) < maxPermissions {
		m.remotes[remote] = now
	}
	return m.port, true
}

// inbound returns where a datagram to a public port goes, if it is admitted.
func (t *translator) inbound(port uint16, remote netip.AddrPort, now instant) (netip.AddrPort, bool) {
	m := t.byPort[port]
	if m == nil || now-m.usedAt >= mappingLife {
		return netip.AddrPort{}, false
	}
	if t.kind != FullCone {
		if usedAt, known := m.remotes[remote]; !known || now-usedAt >= mappingLife {
			return netip.AddrPort{}, false
		}
		m.remotes[remote] = now
	}
	m.usedAt = now
	return m.key.inside, true
}

func (t *translator) sweep(now instant) {
	t.sweptAt = now
	maps.DeleteFunc(t.byInside, func(_ mappingKey, m *mapping) bool { return now-m.usedAt >= mappingLife })
	maps.DeleteFunc(t.byPort, func(_ uint16, m *mapping) bool { return now-m.usedAt >= mappingLife })
	for _, m := range t.byPort {
		maps.DeleteFunc(m.remotes, func(_ netip.AddrPort, usedAt instant) bool { return now-usedAt >= mappingLife })
	}
}
