// Package netguard decides which addresses may be dialed, and whether in
// plaintext, and keeps secrets out of the errors that dialing produces.
package netguard

import (
	"net/netip"
	"slices"
)

// Class is how far an address reaches.
type Class int

// The classes, from never dialed to dialed only with encryption.
const (
	Forbidden Class = iota
	Loopback
	Private
	Public
)

var (
	forbidden = prefixes(
		"0.0.0.0/8", "255.255.255.255/32",
		// Obsolete wrappers of IPv4, which some hosts still route.
		"::/96", "::ffff:0:0:0/96",
		// Cloud metadata services outside the link-local ranges.
		"100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32",
		"fd00:ec2::254/128", "fd00:ec2::23/128", "fd20:ce::254/128",
		"fd00:c1::a9fe:a9fe/128", "fd00:42::42/128", "fd00:a9fe:a9fe::1/128",
	)
	carrierNAT = netip.MustParsePrefix("100.64.0.0/10")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	localNAT64 = netip.MustParsePrefix("64:ff9b:1::/48")
	sixToFour  = netip.MustParsePrefix("2002::/16")
)

// Classify judges addr, looking through IPv6 forms that wrap an IPv4 address.
func Classify(addr netip.Addr) Class {
	addr = addr.WithZone("").Unmap()
	if inner := translated(addr); len(inner) > 0 {
		// A translator lies in between, so this is neither our machine nor our LAN.
		// Such a packet would reach the translator's own inside instead.
		for _, reading := range inner {
			if Classify(reading) != Public {
				return Forbidden
			}
		}
		return Public
	}
	switch {
	case addr.IsLoopback():
		return Loopback
	case !addr.IsValid(), addr.IsUnspecified(), addr.IsMulticast(), addr.IsLinkLocalUnicast(),
		slices.ContainsFunc(forbidden, func(prefix netip.Prefix) bool { return prefix.Contains(addr) }):
		return Forbidden
	case addr.IsPrivate(), carrierNAT.Contains(addr):
		return Private
	}
	return Public
}

// translated returns the IPv4 addresses that a NAT64 or 6to4 address may stand for.
func translated(addr netip.Addr) []netip.Addr {
	raw := addr.As16()
	last := netip.AddrFrom4([4]byte(raw[12:]))
	switch {
	case nat64.Contains(addr):
		return []netip.Addr{last}
	case sixToFour.Contains(addr):
		return []netip.Addr{netip.AddrFrom4([4]byte(raw[2:6]))}
	case localNAT64.Contains(addr):
		// The operator's prefix may have 48, 56, 64 or 96 bits, and the IPv4 address
		// follows it, skipping byte 8 (RFC 6052). A reading that starts with zero is
		// padding.
		var readings []netip.Addr
		packed := slices.Concat(raw[6:8], raw[9:])
		for _, start := range []int{0, 1, 2, 5} {
			if packed[start] != 0 {
				readings = append(readings, netip.AddrFrom4([4]byte(packed[start:])))
			}
		}
		if len(readings) == 0 {
			return []netip.Addr{last}
		}
		return readings
	}
	return nil
}

func prefixes(texts ...string) []netip.Prefix {
	parsed := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		parsed[i] = netip.MustParsePrefix(text)
	}
	return parsed
}
