// Package nat tests the built commands behind Linux's own NAT, with the built-in
// relay and with coturn. Its tests need the build tag "system", root, nftables
// and coturn.
package nat
