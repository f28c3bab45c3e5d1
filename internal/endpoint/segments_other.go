//go:build !linux

package endpoint

import (
	"errors"
	"net"
	"net/netip"
)

func canSegment(*net.UDPConn) bool { return false }

func writeSegments(*net.UDPConn, []byte, int, netip.AddrPort) error { return errors.ErrUnsupported }

func (*socket) receiveTrains(func([]byte, netip.AddrPort)) bool { return false }
