// Package portrange opens UDP sockets within a range of ports.
package portrange

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"

	"github.com/roomlink/roomlink/network"
)

// maxTries keeps a failure quick when it has another cause than a taken port.
const maxTries = 1024

// Listen binds addr at a free port from first to last, starting at a random
// one. If both are zero, the system chooses.
func Listen(ctx context.Context, stack network.Stack, addr netip.Addr, first, last uint16) (conn net.PacketConn, err error) {
	family := "udp4"
	if addr.Is6() {
		family = "udp6"
	}
	span := int(last-first) + 1
	for i, start := 0, rand.IntN(span); i < min(span, maxTries); i++ {
		port := first + uint16((start+i)%span)
		if conn, err = stack.ListenPacket(ctx, family, netip.AddrPortFrom(addr, port).String()); err == nil {
			return conn, nil
		}
	}
	return nil, fmt.Errorf("open a UDP port in the range %d-%d: %w", first, last, err)
}
