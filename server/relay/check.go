package relay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/pion/stun/v4"
	"github.com/pion/turn/v5"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/pionlog"
	"github.com/roomlink/roomlink/internal/portrange"
	"github.com/roomlink/roomlink/server/internal/turnauth"
)

const (
	checkTimeout = 5 * time.Second
	// publicTimeout is short because some networks never answer: see SelfCheck.
	publicTimeout = time.Second
)

// SelfCheck allocates a port and relays a packet through it, for each public
// address, and fails if that does not work. It warns of a public address that
// is private, or at which the server does not hear itself. The second is no
// proof of a fault, as some NATs do not turn packets around.
func (s *Server) SelfCheck(ctx context.Context) (warnings []string, err error) {
	for _, public := range s.config.PublicAddrs {
		heard, err := s.checkAt(ctx, public)
		if err != nil {
			return nil, fmt.Errorf("relay: self-check for %v: %w", public, err)
		}
		if netguard.Classify(public) != netguard.Public {
			warnings = append(warnings, fmt.Sprintf("%v is not a public address, so only nearby players can use the relay", public))
		}
		if !heard {
			warnings = append(warnings, fmt.Sprintf("no answer from %v over UDP: check that this is the public address, and that the firewall lets in that port and ports %d-%d",
				netip.AddrPortFrom(public, s.bound.Port()), s.config.PortMin, s.config.PortMax))
		}
	}
	return warnings, nil
}

func (s *Server) checkAt(ctx context.Context, public netip.Addr) (heard bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	bind, inside := s.localAddrs(public.Is4())
	conn, err := portrange.Listen(ctx, s.config.Stack, bind, 0, 0)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	username := turnauth.Username("self-check", s.config.Stack.Now().Add(time.Minute))
	client, err := turn.NewClient(&turn.ClientConfig{
		TURNServerAddr: netip.AddrPortFrom(inside, s.bound.Port()).String(), Conn: conn, LoggerFactory: pionlog.Factory(s.config.Logger),
		Username: username, Password: turnauth.Credential(s.config.Secret, username),
	})
	if err != nil {
		return false, err
	}
	defer client.Close()
	if err := client.Listen(); err != nil {
		return false, err
	}
	if err := s.echo(ctx, client); err != nil {
		return false, err
	}
	ctx, cancel = context.WithTimeout(ctx, publicTimeout)
	defer cancel()
	outside := net.UDPAddrFromAddrPort(netip.AddrPortFrom(public, s.bound.Port()))
	_, unheard := client.PerformTransactionWithContext(stun.MustBuild(stun.TransactionID, stun.BindingRequest), outside, false, ctx)
	return unheard == nil, nil
}

func (s *Server) echo(ctx context.Context, client *turn.Client) error {
	relayed, err := client.AllocateWithContext(ctx)
	if err != nil {
		return fmt.Errorf("allocate a port from %d to %d: %w", s.config.PortMin, s.config.PortMax, err)
	}
	defer relayed.Close()
	deadline, _ := ctx.Deadline()
	if _, err = relayed.WriteTo([]byte("self-check"), relayed.LocalAddr()); err == nil {
		_ = relayed.SetReadDeadline(deadline) // It cannot fail.
		_, _, err = relayed.ReadFrom(make([]byte, 64))
	}
	if err != nil {
		return errors.Join(errors.New("a relay port does not hear itself: does the firewall block loopback?"), err)
	}
	return nil
}
